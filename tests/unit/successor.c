#include "policy/successor.h"
#include "tests/unit/unit.h"

#define WHOLE .present = true, .has_account = true, .had_home = true, .rows_saved = true
#define RESUMED WHOLE, .resumed = true
#define LOST RESUMED, .account_lost = true
#define NO_ACCOUNT .present = true, .had_home = true, .resumed = true, .other_account = true
#define NEW(what) .changed = true, .newcomer = NEW_##what
#define ASKED .requested = true, .had_home = true, .rows_saved = true

static const struct {
	const char *story;
	struct signs signs;
	enum succession want;
} cases[] = {
	{ "nothing has changed", { RESUMED, .listed = ANSWER_NO }, SUCCESSION_NONE },
	{ "all of it has gone",
	  { .resumed = true, .account_lost = true, .other_account = true },
	  SUCCESSION_NONE },
	{ "it cannot be read", { LOST, NEW(PART), .doubtful = true }, SUCCESSION_NONE },
	{ "rows count only between commands", { WHOLE, .rows_differ = true }, SUCCESSION_NONE },
	{ "only its rows differ", { RESUMED, .rows_differ = true }, SUCCESSION_ALTERED },
	{ "a key was rewritten", { WHOLE, .changed = true }, SUCCESSION_TAKEN_OVER },
	{ "it has a new key", { RESUMED, NEW(PART) }, SUCCESSION_TAKEN_OVER },
	{ "a stranger wrote to a run's own",
	  { RESUMED, .contested = true },
	  SUCCESSION_TAKEN_OVER },
	{ "it has another home", { RESUMED, NEW(PART), .other_home = true }, SUCCESSION_CERTAIN },
	{ "it has another uid", { RESUMED, NEW(PART), .other_account = true }, SUCCESSION_CERTAIN },
	{ "another uid after userdel",
	  { LOST, NEW(REMADE), .other_account = true, .listed = ANSWER_YES },
	  SUCCESSION_CERTAIN },
	{ "somebody else deleted its account",
	  { NO_ACCOUNT, NEW(REMADE), .listed = ANSWER_YES },
	  SUCCESSION_CERTAIN },
	{ "the removal deleted its account",
	  { NO_ACCOUNT, NEW(REMADE), .account_lost = true, .listed = ANSWER_YES },
	  SUCCESSION_TAKEN_OVER },
	{ "an unlisted account after userdel", { LOST, .listed = ANSWER_NO }, SUCCESSION_CERTAIN },
	{ "a listed one with nothing new", { LOST, .listed = ANSWER_YES }, SUCCESSION_TAKEN_OVER },
	{ "a listed one with a new run directory",
	  { LOST, NEW(REMADE), .listed = ANSWER_YES },
	  SUCCESSION_TAKEN_OVER },
	{ "the same where agents have no home",
	  { .present = true,
	    .resumed = true,
	    .account_lost = true,
	    NEW(REMADE),
	    .listed = ANSWER_YES },
	  SUCCESSION_CERTAIN },
	{ "a listed one with a new key",
	  { LOST, NEW(PART), .listed = ANSWER_YES },
	  SUCCESSION_CERTAIN },
	{ "a listed one with other rows",
	  { LOST, .rows_differ = true, .listed = ANSWER_YES },
	  SUCCESSION_CERTAIN },
	{ "no probe can tell", { LOST }, SUCCESSION_UNHEARD },
	{ "no probe is needed to tell", { LOST, .rows_differ = true }, SUCCESSION_CERTAIN },

	{ "asked for: its place is free",
	  { ASKED, .account_lost = true, .other_account = true },
	  SUCCESSION_NONE },
	{ "asked for: only a run directory is there",
	  { ASKED, .account_lost = true, NEW(REMADE) },
	  SUCCESSION_NONE },
	{ "asked for: a stranger's key is there",
	  { ASKED, .account_lost = true, NEW(PART) },
	  SUCCESSION_CERTAIN },
	{ "asked for: a new key beside its own files",
	  { ASKED, .account_lost = true, NEW(PART), .overlap = true },
	  SUCCESSION_NONE },
	{ "asked for: its own account has a new key",
	  { ASKED, .has_account = true, NEW(PART) },
	  SUCCESSION_NONE },
	{ "asked for: its own account has other rows",
	  { ASKED, .has_account = true, .rows_differ = true },
	  SUCCESSION_ALTERED },
	{ "asked for: its account has another home",
	  { ASKED, .has_account = true, NEW(PART), .other_home = true },
	  SUCCESSION_CERTAIN },
	{ "asked for: a new account has its name",
	  { ASKED, .has_account = true, .account_lost = true, .rows_differ = true },
	  SUCCESSION_CERTAIN },
	{ "asked for: it never had an account",
	  { .requested = true, .has_account = true },
	  SUCCESSION_CERTAIN },
};

START_TEST(a_successor_is_told_by_the_table)
{
	ck_assert_msg(successor_judge(&cases[_i].signs) == cases[_i].want, "%s", cases[_i].story);
}
END_TEST

START_TEST(the_signs_are_read_from_the_parts)
{
	g_autoptr(GArray) earlier =
		parts_parse("user 1500 0 0 a\nhome 7 9 0 /home/a\nkey 8 9 10 /k/a\n");
	g_autoptr(GArray) now =
		parts_parse("user 1501 0 0 a\nhome 7 11 0 /home/a\nkey 8 9 10 /k/a\n");
	struct signs same = { 0 }, other = { 0 };

	successor_compare(&same, earlier, earlier);
	ck_assert(same.present && same.has_account && same.had_home && same.overlap);
	ck_assert(!same.changed && !same.other_home && !same.other_account &&
		  same.newcomer == NEW_NOTHING);
	successor_compare(&other, earlier, now);
	ck_assert(other.changed && other.other_home && other.other_account &&
		  other.newcomer == NEW_PART);
}
END_TEST

void successor_tests(TCase *tests)
{
	ADD_TABLE(tests, a_successor_is_told_by_the_table, cases);
	tcase_add_test(tests, the_signs_are_read_from_the_parts);
}
