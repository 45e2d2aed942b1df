#include "policy/life_rule.h"
#include "tests/unit/unit.h"

enum {
	LISTED = 1 << 0,
	RETIRED = 1 << 1,
	RUNS = 1 << 2,
	RAN_BEFORE = 1 << 3, /* its processes are older than its removal */
	UNREADABLE = 1 << 4,
	FORGETTING = 1 << 5,
	KEPT_HOME = 1 << 6,
	SCRAP = 1 << 7,
	ALL_TRAITS = (1 << 8) - 1,
};

static enum life_sign judge(enum spare_forgotten spares, unsigned grounds, unsigned traits,
			    bool asks_anyway, bool *sure)
{
	const struct past past = { .listed = traits & LISTED,
				   .listers_retired = traits & RETIRED,
				   .first_unlisted_ms = SIGHTING_NEVER };
	g_autoptr(GArray) forgettings = g_array_new(false, false, sizeof(struct forgetting));
	struct life_evidence seen = { .spares = spares,
				      .grounds = grounds,
				      .past = &past,
				      .forgettings = forgettings,
				      .is_scrap = traits & SCRAP,
				      .has_kept_home = traits & KEPT_HOME };

	g_array_append_vals(forgettings, &(struct forgetting){ .state = FORGETTING_STANDS },
			    (traits & FORGETTING) != 0);
	if (!(traits & UNREADABLE) && (asks_anyway || life_rule_needs_processes(&seen))) {
		seen.runs = traits & (RUNS | RAN_BEFORE) ? ANSWER_YES : ANSWER_NO;
		seen.runs_anew = traits & RUNS ? ANSWER_YES : ANSWER_NO;
	}
	return life_rule_judge(&seen, sure);
}

static const struct {
	const char *story;
	enum spare_forgotten spares;
	unsigned grounds, traits;
	enum life_sign want;
} cases[] = {
	{ "an idle orphan", SPARE_ALWAYS, 0, 0, LIFE_NONE },
	{ "one that runs", SPARE_ALWAYS, 0, RUNS, LIFE_RUNS },
	{ "one that may", SPARE_ALWAYS, 0, UNREADABLE, LIFE_RUNS },
	{ "one that was listed", SPARE_ALWAYS, 0, LISTED, LIFE_WAS_LISTED },
	{ "also by a probe that has retired", SPARE_ALWAYS, 0, LISTED | RETIRED, LIFE_WAS_LISTED },
	{ "only its key is left", SPARE_ALWAYS, 0, LISTED | FORGETTING | SCRAP, LIFE_NONE },
	{ "another was forgotten", SPARE_ALWAYS, 0, FORGETTING, LIFE_FORGOTTEN_TOO },
	{ "its home was kept", SPARE_ALWAYS, 0, KEPT_HOME, LIFE_KEPT_HOME },
	{ "running: listed and idle", SPARE_RUNNING, 0, LISTED | FORGETTING, LIFE_NONE },
	{ "running: listed and at work", SPARE_RUNNING, GROUND_OWN, LISTED | RUNS,
	  LIFE_WAS_LISTED },
	{ "running: a kept home", SPARE_RUNNING, 0, KEPT_HOME, LIFE_KEPT_HOME },
	{ "never", SPARE_NEVER, 0, LISTED | RUNS | FORGETTING | KEPT_HOME, LIFE_NONE },
	{ "a run's own", SPARE_ALWAYS, GROUND_OWN, RUNS | FORGETTING | KEPT_HOME, LIFE_NONE },
	{ "its own that was listed", SPARE_ALWAYS, GROUND_OWN, LISTED, LIFE_WAS_LISTED },
	{ "by its tests' daemon", SPARE_ALWAYS, GROUND_OWN, LISTED | RETIRED, LIFE_NONE },
	{ "a reviewed one", SPARE_ALWAYS, GROUND_REVIEWED, FORGETTING | KEPT_HOME, LIFE_NONE },
	{ "that was listed", SPARE_ALWAYS, GROUND_REVIEWED, LISTED, LIFE_WAS_LISTED },
	{ "a half-removed one", SPARE_ALWAYS, GROUND_RESUMED, RAN_BEFORE | KEPT_HOME, LIFE_NONE },
	{ "with a new process", SPARE_ALWAYS, GROUND_RESUMED, RUNS, LIFE_RUNS },
};

START_TEST(each_sign_counts_unless_it_is_waived)
{
	bool sure;

	ck_assert_msg(judge(cases[_i].spares, cases[_i].grounds, cases[_i].traits, false, &sure) ==
			      cases[_i].want,
		      "%s", cases[_i].story);
	ck_assert_int_eq(sure, !(cases[_i].traits & UNREADABLE));
}
END_TEST

static const unsigned all_grounds[] = { 0, GROUND_OWN, GROUND_REVIEWED, GROUND_RESUMED };

START_TEST(asking_less_changes_nothing_and_knowing_less_keeps_more)
{
	static const enum spare_forgotten settings[] = { SPARE_ALWAYS, SPARE_RUNNING, SPARE_NEVER };
	bool sure;

	for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
		for (unsigned traits = 0; traits <= ALL_TRAITS; traits++) {
			enum life_sign sign =
				judge(settings[i], all_grounds[_i], traits, true, &sure);

			ck_assert_int_eq(judge(settings[i], all_grounds[_i], traits, false, &sure),
					 sign);
			ck_assert(sign == LIFE_NONE ||
				  judge(settings[i], all_grounds[_i], traits | UNREADABLE, true,
					&sure) != LIFE_NONE);
		}
}
END_TEST

/* It was noticed at 100, and last seen at 200. */
static const struct {
	const char *story;
	gint64 born_ms, first_unlisted_ms;
	bool is_void, want;
} reaches[] = {
	{ "never seen unlisted", 50, SIGHTING_NEVER, false, true },
	{ "unlisted since then", 50, 100, false, true },
	{ "unlisted before", 50, 99, false, false },
	{ "born while it stood", 200, SIGHTING_NEVER, false, true },
	{ "born after it", 201, SIGHTING_NEVER, false, false },
	{ "it was a destroy", 50, SIGHTING_NEVER, true, false },
};

START_TEST(a_forgetting_reaches_those_that_were_there_and_not_yet_missed)
{
	g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct forgetting));
	const struct forgetting one = { NULL, 100, 200,
					reaches[_i].is_void ? FORGETTING_VOID : FORGETTING_OVER };
	const struct past past = { .born_ms = reaches[_i].born_ms,
				   .first_unlisted_ms = reaches[_i].first_unlisted_ms };

	g_array_append_val(all, one);
	ck_assert_msg((life_rule_forgetting(all, &past) != NULL) == reaches[_i].want, "%s",
		      reaches[_i].story);
}
END_TEST

void life_rule_tests(TCase *tests)
{
	ADD_TABLE(tests, each_sign_counts_unless_it_is_waived, cases);
	ADD_TABLE(tests, asking_less_changes_nothing_and_knowing_less_keeps_more, all_grounds);
	ADD_TABLE(tests, a_forgetting_reaches_those_that_were_there_and_not_yet_missed, reaches);
}
