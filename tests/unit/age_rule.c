#include "policy/age_rule.h"
#include "tests/unit/unit.h"

/* The run began at 10 s on the steady clock and at 5,000 s by the date. It is 100 s later now. */
#define RUN_S 10
#define RUN_WALL_S 5000
#define NOW_S 110
#define UID 1500
#define NEVER G_MAXINT64

static struct clocks clocks_stepped(gint64 step_s)
{
	return (struct clocks){ NOW_S * SECOND_MS,
				(RUN_WALL_S + NOW_S - RUN_S + step_s) * SECOND_MS, true,
				RUN_S * SECOND_MS, RUN_WALL_S * SECOND_MS };
}

/* The date that was current that long into the run, had there been no step. */
static gint64 date_ns(gint64 into_run_s)
{
	return (RUN_WALL_S + into_run_s) * NS_PER_SECOND;
}

static void file_add(GArray *parts, const char *name, gint64 placed_s, gint64 active_s, uid_t owner)
{
	parts_put(parts, &(struct part){ .kind = kind_named("home"),
					 .name = (char *)name,
					 .placed_ns = placed_s ? date_ns(placed_s) : 0,
					 .active_ns = active_s ? date_ns(active_s) : 0,
					 .owner = owner });
}

/* Dates are seconds into the run, and the other times seconds on the steady clock. 0 is none. */
static const struct {
	const char *story;
	gint64 first, second, active, step, unchanged, last_write;
	bool watched, has_account, is_roots;
	gint64 want;
} presences[] = {
	{ "it counts from the newest part", 20, 50, .want = 60 },
	{ "whichever that is", 50, 20, .want = 60 },
	{ "a write inside renews it", 20, 30, .active = 80, .want = 90 },
	{ "nothing is older than the run", -500, -400, .want = RUN_S },
	{ "a step forward ages nothing", 20, 50, .step = 3600, .want = 60 },
	{ "a step back makes it younger", 20, 50, .step = -30, .want = 90 },
	{ "a part with no date proves nothing", 20, 0, .want = NEVER },
	{ "but an earlier look does", 20, 0, .unchanged = 70, .want = 70 },
	{ "an account is as old as its file", 20, 50, .has_account = true, .want = 60 },
	{ "but not as root's", 20, 50, .has_account = true, .is_roots = true, .want = NEVER },
	{ "the watcher's word beats the dates", 90, 95, .watched = true, .last_write = 40,
	  .want = 40 },
	{ "a later write beats an earlier look", 20, 50, .unchanged = 30, .last_write = 100,
	  .want = 100 },
};

START_TEST(a_thing_is_as_old_as_its_last_change_is_proved_to_be)
{
	const typeof(presences[0]) *row = &presences[_i];
	g_autoptr(GArray) parts = parts_new();
	const struct past past = { .unchanged_ms = row->unchanged * SECOND_MS };
	const struct age_evidence seen = { .clocks = clocks_stepped(row->step),
					   .parts = parts,
					   .past = &past,
					   .watched = row->watched,
					   .last_write_ms = row->last_write * SECOND_MS };

	file_add(parts, "/a", row->first, row->active, row->is_roots ? 0 : UID);
	file_add(parts, "/b", row->second, 0, 0);
	if (row->has_account)
		parts_put(parts, &(struct part){ .kind = kind_with(IS_ACCOUNT),
						 .name = (char *)"a",
						 .id.account.uid = UID });

	gint64 got = age_rule_present_since_ms(&seen);
	ck_assert_msg(got == (row->want == NEVER ? NEVER : row->want * SECOND_MS), "%s: %ld",
		      row->story, (long)got);
}
END_TEST

START_TEST(no_step_of_the_date_makes_a_file_older_than_it_is)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(23);

	for (int round = 0; round < 5000; round++) {
		gint64 made_s = g_rand_int_range(random, 1, NOW_S - RUN_S);
		gint64 step_s = g_rand_int_range(random, -4000, 4000);
		gint64 dated_s = made_s + (g_rand_boolean(random) ? step_s : 0);
		g_autoptr(GArray) parts = parts_new();
		const struct age_evidence seen = { .clocks = clocks_stepped(step_s),
						   .parts = parts,
						   .past = &(struct past){ 0 } };

		file_add(parts, "/a", dated_s, 0, 0);
		ck_assert_int_ge(age_rule_present_since_ms(&seen), (RUN_S + made_s) * SECOND_MS);
		ck_assert(!age_rule_predates_run(&seen.clocks, PART_AT(parts, 0)));
	}
}
END_TEST

START_TEST(only_a_date_well_before_the_start_predates_a_run)
{
	struct clocks clocks = clocks_stepped(0);

	ck_assert(age_rule_predates_run(&clocks, &(struct part){ .placed_ns = date_ns(-2) }));
	ck_assert(!age_rule_predates_run(&clocks, &(struct part){ .placed_ns = date_ns(-1) }));
	ck_assert(!age_rule_predates_run(&clocks, &(struct part){ 0 }));
	clocks.has_run = false;
	ck_assert(!age_rule_predates_run(&clocks, &(struct part){ .placed_ns = date_ns(-2) }));
}
END_TEST

static const struct {
	const char *story;
	gint64 born, first_write, step, want;
} births[] = {
	{ "by its oldest part", 40, 50, .want = 40 },
	{ "or by an earlier write", 40, 30, .want = 30 },
	{ "after a step, only by the write", 40, 50, .step = 600, .want = 50 },
	{ "never before the run", 2, 0, .want = RUN_S },
};

START_TEST(an_agent_is_born_within_its_run)
{
	const struct age_evidence seen = { .clocks = clocks_stepped(births[_i].step),
					   .past = &(struct past){ .born_ms = births[_i].born *
									      SECOND_MS },
					   .first_write_ms = births[_i].first_write * SECOND_MS };

	ck_assert_msg(age_rule_born_ms(&seen) == births[_i].want * SECOND_MS, "%s",
		      births[_i].story);
}
END_TEST

START_TEST(settle_runs_from_the_last_protection_to_the_question)
{
	const struct age_terms terms = { .settle_ms = 30, .asked_ms = 100 };
	struct past past = { .unchanged_ms = 70 };
	const struct age_evidence seen = { .past = &past };

	ck_assert_int_eq(age_rule_settle_left_ms(&terms, age_rule_age_ms(&terms, &seen)), 0);
	past.protected_ms = 90;
	ck_assert_int_eq(age_rule_settle_left_ms(&terms, age_rule_age_ms(&terms, &seen)), 20);
	past.unchanged_ms = 0;
	ck_assert_int_eq(age_rule_settle_left_ms(&terms, age_rule_age_ms(&terms, &seen)), 30);
}
END_TEST

static const struct {
	gint64 watch_ms, unlisted_ms;
	bool want;
} watches[] = { { 0, SIGHTING_NEVER, false },
		{ 0, 100, true },
		{ 60, 41, false },
		{ 60, 40, true },
		{ 60, 500, false } };

START_TEST(an_orphan_takes_two_passes_that_are_a_whole_watch_apart)
{
	const struct age_terms terms = { .watch_ms = watches[_i].watch_ms, .asked_ms = 100 };

	ck_assert_int_eq(age_rule_is_watched_out(
				 &terms, &(struct past){ .unlisted_ms = watches[_i].unlisted_ms }),
			 watches[_i].want);
}
END_TEST

static const struct {
	gint64 tripped, limit;
	guint due;
	bool want;
} limits[] = { { -1, 10, 10, false },
	       { -1, 10, 11, true },
	       { 10, 10, 1, true },
	       { 10, 11, 11, false },
	       { -1, 0, 1, true } };

START_TEST(only_a_higher_limit_lifts_one_that_has_tripped)
{
	ck_assert_int_eq(
		age_rule_is_over_limit(limits[_i].due, limits[_i].tripped, limits[_i].limit),
		limits[_i].want);
}
END_TEST

void age_rule_tests(TCase *tests)
{
	ADD_TABLE(tests, a_thing_is_as_old_as_its_last_change_is_proved_to_be, presences);
	tcase_add_test(tests, no_step_of_the_date_makes_a_file_older_than_it_is);
	tcase_add_test(tests, only_a_date_well_before_the_start_predates_a_run);
	ADD_TABLE(tests, an_agent_is_born_within_its_run, births);
	tcase_add_test(tests, settle_runs_from_the_last_protection_to_the_question);
	ADD_TABLE(tests, an_orphan_takes_two_passes_that_are_a_whole_watch_apart, watches);
	ADD_TABLE(tests, only_a_higher_limit_lifts_one_that_has_tripped, limits);
}
