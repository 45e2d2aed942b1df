#include "policy/age_rule.h"

/* How far the date has been stepped forward since the run began; negative if back. */
static gint64 step_ms(const struct clocks *clocks)
{
	return clocks->now_wall_ms - clocks->run_wall_ms - (clocks->now_ms - clocks->run_ms);
}

/* The latest moment that a file time from within the run can stand for. */
static gint64 latest_reading_ms(const struct clocks *clocks, gint64 wall_ns)
{
	return clocks->now_ms - (clocks->now_wall_ms - wall_ns / NS_PER_MS) +
	       MAX(step_ms(clocks), 0);
}

/* By its dates, or G_MAXINT64 if they prove nothing. */
static gint64 dated_since_ms(const struct age_evidence *seen)
{
	const GArray *parts = seen->parts;
	gint64 uid = parts_uid(parts), since_ms = 0;
	bool watched = seen->watched, has_files = false;
	/* An account has no date, but it is older than a file that was given to it. */
	bool account_dated = uid < 0 || watched;

	for (guint i = 0; i < parts->len; i++) {
		const struct part *part = PART_AT(parts, i);
		gint64 date_ns = MAX(watched ? 0 : part->placed_ns, part->active_ns);

		if (kind_is(part->kind, IS_ACCOUNT))
			continue;
		if (!watched && !part->placed_ns)
			return G_MAXINT64;
		if (date_ns)
			since_ms = MAX(since_ms, latest_reading_ms(&seen->clocks, date_ns));
		has_files = true;
		account_dated |= part->owner == uid;
	}
	return has_files && account_dated ? since_ms : G_MAXINT64;
}

gint64 age_rule_present_since_ms(const struct age_evidence *seen)
{
	gint64 since_ms = seen->past->unchanged_ms ? seen->past->unchanged_ms : G_MAXINT64;

	if (!seen->clocks.has_run)
		return since_ms;
	since_ms = MIN(since_ms, dated_since_ms(seen));
	since_ms = MAX(since_ms, seen->clocks.run_ms);
	return MAX(since_ms, seen->last_write_ms);
}

gint64 age_rule_born_ms(const struct age_evidence *seen)
{
	gint64 born_ms = seen->past->born_ms;

	if (!seen->clocks.has_run)
		return born_ms;
	/* The watcher notices a write late if anything, and that errs towards sparing a process. */
	if (seen->first_write_ms &&
	    (ABS(step_ms(&seen->clocks)) > AGE_SLACK_MS || seen->first_write_ms < born_ms))
		born_ms = seen->first_write_ms;
	return MAX(born_ms, seen->clocks.run_ms);
}

bool age_rule_predates_run(const struct clocks *clocks, const struct part *part)
{
	gint64 began_ms = clocks->run_wall_ms + MIN(step_ms(clocks), 0) - AGE_SLACK_MS;

	return clocks->has_run && part->placed_ns && part->placed_ns / NS_PER_MS < began_ms;
}

gint64 age_rule_age_ms(const struct age_terms *terms, const struct age_evidence *seen)
{
	return terms->asked_ms - MAX(age_rule_present_since_ms(seen), seen->past->protected_ms);
}

gint64 age_rule_settle_left_ms(const struct age_terms *terms, gint64 age_ms)
{
	return terms->settle_ms - MAX(age_ms, 0);
}

gint64 age_rule_watch_left_ms(const struct age_terms *terms, const struct past *past)
{
	return terms->watch_ms - (past->unlisted_ms == SIGHTING_NEVER
					  ? 0
					  : MAX(terms->asked_ms - past->unlisted_ms, 0));
}

/* However short the watch is, it takes two passes. */
bool age_rule_is_watched_out(const struct age_terms *terms, const struct past *past)
{
	return past->unlisted_ms != SIGHTING_NEVER && age_rule_watch_left_ms(terms, past) <= 0;
}

bool age_rule_is_over_limit(guint due, gint64 tripped, gint64 limit)
{
	return due > limit || tripped >= limit;
}
