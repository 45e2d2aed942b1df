#include "probes/listing.h"
#include "tests/unit/unit.h"

#define PLAIN "[probe p]\ncommand = true\n"
#define MATCHED PLAIN "match = ^  ([a-z0-9-]+)\\s\n"
#define COUNTED MATCHED "total = ^Total: (\\S+) agents\nempty = No agents found\\.\n"
#define TABLE "Agents\n  ID  Status\n  a1  up\n    net: b\n  b-2  up\n\nTotal: 2 agents"

static const struct {
	const char *story, *probe, *text, *ids;
	const char *failure; /* NULL if the answer is whole */
} answers[] = {
	{ "the first word is the id", PLAIN, "a up\n\n \tb\tdown\nc", "a b c", NULL },
	{ "a table", COUNTED, TABLE "\n", "a1 b-2", NULL },
	{ "reading stops at the total", COUNTED, TABLE "\n  hint  x\n", "a1 b-2", NULL },
	{ "a BOM and CRLF", PLAIN, "\xef\xbb\xbfx\r\ny\r\n", "x y", NULL },
	{ "a spinner's carriage return", MATCHED, "wait\r  a1  up\n", "a1", NULL },
	{ "colour", COUNTED, "  \x1b[1;32ma1\x1b[0m  up\n\x1b(B\x1b[mTotal: 1 agents", "a1", NULL },
	{ "a hyperlink", PLAIN, "\x1b]8;;file:x\x1b\\a1\x1b]8;;\a up", "a1", NULL },
	{ "a broken escape hides no row", PLAIN, "a \x1b[1\nb \x1b]0;t\nc \x1b\nd", "a b c d",
	  NULL },
	{ "bytes that are not UTF-8", MATCHED, "  a1  Zo\xeb\n  b2  up", "a1 b2", NULL },
	{ "the daemon says that there are none", COUNTED, "\nNo agents found.\r\n", "", NULL },
	{ "silence, where it is allowed", PLAIN "empty = ^$", " \n", "", NULL },

	{ "silence", PLAIN, "", "", "no id" },
	{ "silence is not the empty answer", COUNTED, "\n", "", "no id" },
	{ "the empty answer must be all of it", COUNTED, "timeout\nNo agents found.", "",
	  "timeout" },
	{ "and must hide no row", COUNTED, "No agents found.\n  a1  up\n", "a1", "cut short" },
	{ "a total of nothing needs `empty` too", COUNTED, "Total: 0 agents", "", "no id" },
	{ "a new layout", MATCHED, "| a1 | up |", "", "check `match`" },
	{ "no total", COUNTED, "  a1  up\n", "a1", "cut short" },
	{ "too few rows", COUNTED, "  a1  up\nTotal: 2 agents", "a1",
	  "lists 1 agent but counts 2" },
	{ "too many", COUNTED, "  a  up\n  b  up\nTotal: 1 agents", "a b", "counts 1" },
	{ "a repeated row fills no gap", COUNTED, "  a  up\n  a  up\nTotal: 2 agents", "a",
	  "counts 2" },
	{ "a total in words", COUNTED, "  a  up\nTotal: one agents", "a", "counts one" },
	{ "a total that wraps round", COUNTED, "  a  up\nTotal: 4294967297 agents", "a", "counts" },
	{ "a regex that gives up is no miss", PLAIN "match = (*LIMIT_MATCH=50)^((?:a+)+)$",
	  "a\naaaaaaaaaaaaaaaaaaaaaaaa!", "a", "limit" },
};

static struct listing *listing_of(const char *probe, const char *bytes, size_t length,
				  GError **error)
{
	g_autoptr(Config) config = unit_config(probe);
	g_autoptr(GString) text = g_string_new_len(bytes, (gssize)length);
	struct listing *listing = listing_new();
	bool whole = listing_read(config->probes->pdata[0], text, listing, error);

	ck_assert(whole == !*error);
	return listing;
}

START_TEST(an_answer_is_believed_only_if_it_is_whole)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Listing) listing =
		listing_of(answers[_i].probe, answers[_i].text, strlen(answers[_i].text), &error);
	g_autofree char *ids = unit_set_format(listing->ids);

	ASSERT_TEXT(answers[_i].story, ids, answers[_i].ids);
	if (error && answers[_i].failure)
		ASSERT_HAS(error->message, answers[_i].failure);
	else
		ASSERT_TEXT(answers[_i].story, error ? error->message : NULL, answers[_i].failure);
}
END_TEST

START_TEST(a_table_cut_at_any_byte_is_refused)
{
	for (size_t length = 0; length < strlen(TABLE); length++) {
		g_autoptr(GError) error = NULL;

		listing_free(listing_of(COUNTED, TABLE, length, &error));
		ck_assert_msg(error, "believed its first %zu bytes", length);
	}
}
END_TEST

START_TEST(a_nul_byte_cannot_hide_the_rest)
{
	g_autoptr(GError) error = NULL;

	listing_free(listing_of(PLAIN, "a\n\0b\n", 5, &error));
	ck_assert_ptr_nonnull(error);
	ASSERT_HAS(error->message, "NUL");
}
END_TEST

static const struct {
	const char *story, *probe, *text, *name;
	bool mentioned;
} mentions[] = {
	{ "a row that `match` misses", MATCHED, "  a1  up\n* b-2, up", "b-2", true },
	{ "in colour", MATCHED, "  a1  up\n\x1b[31mb2\x1b[0m", "b2", true },
	{ "part of a word is not the word", MATCHED, "  a1  up\n* b-22", "b-2", false },
	{ "a name with a dot", MATCHED, "  a1  up\n* web.2", "web.2", true },
	{ "half of such a name", MATCHED, "  a1  up\n* web", "web.2", false },
	{ "a total vouches for the rows", COUNTED, TABLE, "net", false },
	{ "the empty answer names nobody", MATCHED "empty = No agents", "No agents", "agents",
	  false },
};

START_TEST(a_name_that_match_missed_is_noticed)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Listing) listing = listing_of(mentions[_i].probe, mentions[_i].text,
						strlen(mentions[_i].text), &error);

	ck_assert_ptr_null(error);
	ck_assert_msg(listing_mentions(listing, mentions[_i].name) == mentions[_i].mentioned, "%s",
		      mentions[_i].story);
}
END_TEST

void answer_tests(TCase *tests)
{
	ADD_TABLE(tests, an_answer_is_believed_only_if_it_is_whole, answers);
	tcase_add_test(tests, a_table_cut_at_any_byte_is_refused);
	tcase_add_test(tests, a_nul_byte_cannot_hide_the_rest);
	ADD_TABLE(tests, a_name_that_match_missed_is_noticed, mentions);
}
