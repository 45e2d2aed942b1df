#include "policy/program.h"
#include "tests/unit/unit.h"

/* Each process is its name, and then its words. */
static char *identity_of(const char *process)
{
	g_auto(GStrv) words = g_strsplit(process, "|", -1);

	return program_identity(words[0], words + 1);
}

static const struct {
	const char *story, *old, *new;
	bool same;
} pairs[] = {
	{ "a server with other arguments", "nginx|nginx|-c|/tmp/a", "nginx|/opt/v2/nginx", true },
	{ "a new version", "app-1.2|app-1.2", "app-1.3|app-1.3", true },
	{ "another server", "nginx|nginx", "redis-server|redis-server", false },
	{ "a script, run by its interpreter", "serve.py|python3|/a/serve.py",
	  "python3.11|python3.11|-u|serve.py|8", true },
	{ "a long name, which the kernel cuts", "inventory-servi|sh|inventory-service",
	  "sh|sh|./inventory-service", true },
	{ "another script", "python3|python3|serve.py", "python3|python3|helper.py", false },
	{ "a module", "python3|python3|-m|http.server|80", "python3|python3|-m|http.server|81",
	  true },
	{ "a jar's next version", "java|java|-jar|app-1.2.jar", "java|java|-Xmx1g|-jar|app-1.3.jar",
	  true },
	{ "another class on one path", "java|java|-cp|lib|org.example.server.Main",
	  "java|java|-cp|lib|org.example.server.Test", false },
	{ "another text for a shell", "sh|sh|-c|cd /a; poll", "sh|sh|-c|cd /b; poll", false },
	{ "the same sleep", "sleep|sleep|1d", "sleep|sleep|1d", true },
	{ "another sleep", "sleep|sleep|5", "sleep|sleep|1000", false },
	{ "another command under sudo", "sudo|sudo|nginx", "sudo|sudo|redis-server", false },
};

START_TEST(a_program_is_known_again)
{
	g_autofree char *old = identity_of(pairs[_i].old), *new = identity_of(pairs[_i].new);

	ck_assert_msg(old && new &&g_str_equal(old, new) == pairs[_i].same, "%s", pairs[_i].story);
}
END_TEST

START_TEST(an_interpreter_with_no_script_is_no_program)
{
	ck_assert_ptr_null(identity_of("bash|-bash"));
	ck_assert_ptr_null(identity_of("python3|python3|-W"));
	ck_assert_ptr_null(identity_of("bash"));
}
END_TEST

START_TEST(a_shell_may_be_about_to_start_what_it_names)
{
	g_auto(GStrv) words = g_strsplit("sh|-c|sleep 3; exec /opt/bin/nginx -c x", "|", -1);
	g_autoptr(GPtrArray) ahead = program_identities_ahead("sh", words);
	g_autoptr(GPtrArray) none = program_identities_ahead("tail", words);
	g_autofree char *nginx = identity_of("nginx"), *sleeper = identity_of("sleep|sleep|3");

	ck_assert(g_ptr_array_find_with_equal_func(ahead, nginx, g_str_equal, NULL));
	ck_assert(!g_ptr_array_find_with_equal_func(ahead, sleeper, g_str_equal, NULL));
	ck_assert_uint_eq(none->len, 0);
}
END_TEST

START_TEST(no_word_shows_in_an_identity)
{
	static const char *const names[] = { "sh", "python3", "java", "sleep", "server" };
	static const char *const pool[] = { "",	   "-", "-cp",	"-c", "hunter2",
					    "a b", "/", "\xff", "-W" };
	g_autoptr(GRand) random = g_rand_new_with_seed(7);

	for (size_t round = 0; round < 2000; round++) {
		const char *words[6] = { 0 };

		for (int i = g_rand_int_range(random, 0, 6); i-- > 0;)
			words[i] = pool[g_rand_int_range(random, 0, G_N_ELEMENTS(pool))];

		g_autofree char *identity =
			program_identity(names[round % G_N_ELEMENTS(names)], (char **)words);
		ck_assert(!identity ||
			  (*identity && !identity[strspn(identity, "0123456789abcdef")]));
	}
}
END_TEST

void program_tests(TCase *tests)
{
	ADD_TABLE(tests, a_program_is_known_again, pairs);
	tcase_add_test(tests, an_interpreter_with_no_script_is_no_program);
	tcase_add_test(tests, a_shell_may_be_about_to_start_what_it_names);
	tcase_add_test(tests, no_word_shows_in_an_identity);
}
