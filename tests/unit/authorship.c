#include "policy/authorship.h"
#include "tests/unit/unit.h"

#define RUNS .by_run = true, .is_same = true

static const struct {
	const char *story;
	struct writes writes;
	enum writer want;
} cases[] = {
	{ "the run wrote it, and is watched", { RUNS, .is_watched_still = true }, WRITER_RUN },
	{ "a birth time outlasts the watch", { RUNS, .is_lasting = true }, WRITER_RUN },
	{ "a number alone does not", { RUNS }, WRITER_STALE },
	{ "both wrote to it", { RUNS, .by_other = true, .is_watched_still = true }, WRITER_MIXED },
	{ "another did", { .by_other = true, .is_same = true }, WRITER_OTHER },
	{ "its writer was not identified",
	  { .is_same = true, .is_watched_still = true },
	  WRITER_UNSEEN },
	{ "the run wrote an earlier one",
	  { .by_run = true, .is_lasting = true, .is_watched_still = true },
	  WRITER_UNSEEN },
	{ "another wrote an earlier one", { .by_other = true }, WRITER_UNSEEN },
};

START_TEST(only_the_runs_writes_to_this_very_thing_count)
{
	ck_assert_msg(authorship_writer(&cases[_i].writes) == cases[_i].want, "%s",
		      cases[_i].story);
}
END_TEST

static enum answer answer_look_up(enum flaw flaw, void *answers, G_GNUC_UNUSED char **why)
{
	return ((enum answer *)answers)[flaw];
}

START_TEST(any_flaw_that_is_not_ruled_out_voids_the_proof)
{
	enum answer answers[FLAW_NONE];

	for (enum flaw flaw = 0; flaw < FLAW_NONE; flaw++)
		answers[flaw] = ANSWER_NO;
	ck_assert_int_eq(authorship_judge(answer_look_up, answers, NULL), FLAW_NONE);
	for (enum flaw flaw = FLAW_NONE; flaw-- > 0;) {
		answers[flaw] = _i ? ANSWER_YES : ANSWER_UNKNOWN;
		ck_assert_int_eq(authorship_judge(answer_look_up, answers, NULL), flaw);
	}
}
END_TEST

void authorship_tests(TCase *tests)
{
	ADD_TABLE(tests, only_the_runs_writes_to_this_very_thing_count, cases);
	tcase_add_loop_test(tests, any_flaw_that_is_not_ruled_out_voids_the_proof, 0, 2);
}
