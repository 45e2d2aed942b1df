#include "policy/temp_name.h"
#include "tests/unit/unit.h"

static const struct {
	const char *name;
	bool is_random;
} names[] = {
	{ "tmp.Xk3PqLm9Za", true },
	{ "tmp.abcdefghiJ", true },
	{ "tmpk3_9xq2a", true },
	{ "pg.aB3xQ9", true },
	{ "TestLogin2847561903", true },
	{ "junit4719283746501928374", true },
	{ "", false },
	{ "shared", false },
	{ "tmp.production", false },
	{ "tmpdownload", false },
	{ "tmpbuild001", false },
	{ "myCacheDir", false },
	{ "NuGetScratch", false },
	{ "build-20270102", false },
	{ "build20270102", false },
	{ "run-9876543210", false },
	{ "job.4711", false },
	{ "src-3f9a1c07d2e4", false },
	{ "pytest-of-ci", false },
};

START_TEST(only_a_name_that_nobody_would_guess_is_random)
{
	ck_assert_msg(temp_name_is_random(names[_i].name) == names[_i].is_random, "%s",
		      names[_i].name);
}
END_TEST

static char *word_draw(GRand *random, const char *prefix, const char *alphabet, int length)
{
	GString *word = g_string_new(prefix);

	while (length-- > 0)
		g_string_append_c(word,
				  alphabet[g_rand_int_range(random, 0, (int)strlen(alphabet))]);
	return g_string_free(word, false);
}

START_TEST(nearly_every_name_of_mktemp_is_random_and_no_word_or_hash)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(11);
	int known = 0;

	for (int round = 0; round < 1000; round++) {
		g_autofree char *made =
			word_draw(random, "tmp.", G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, 10);
		g_autofree char *word = word_draw(random, "", G_CSET_a_2_z "-._", round % 30);
		g_autofree char *hash =
			word_draw(random, "src-", "0123456789abcdef", 7 + round % 34);

		known += temp_name_is_random(made);
		ck_assert_msg(!temp_name_is_random(word), "%s", word);
		ck_assert_msg(!temp_name_is_random(hash), "%s", hash);
	}
	ck_assert_int_ge(known, 990);
}
END_TEST

void temp_name_tests(TCase *tests)
{
	ADD_TABLE(tests, only_a_name_that_nobody_would_guess_is_random, names);
	tcase_add_test(tests, nearly_every_name_of_mktemp_is_random_and_no_word_or_hash);
}
