/* When age alone lets a thing go. No step of the date makes anything older. Does no I/O. */
#pragma once

#include "policy/base/clock.h"
#include "policy/part.h"
#include "policy/past.h"

/* File times come from a coarser clock than ours, and small steps of the date are routine. */
#define AGE_SLACK_MS SECOND_MS

/* Two moments, each by the steady clock and by the date. */
struct clocks {
	gint64 now_ms, now_wall_ms;
	bool has_run;
	gint64 run_ms, run_wall_ms; /* its start */
};

struct age_evidence {
	struct clocks clocks;
	const GArray *parts;
	const struct past *past;
	bool watched; /* the run's watcher saw the last write to each part */
	/* When it noticed the first write to them and the last, or 0. */
	gint64 first_write_ms, last_write_ms;
};

/* The steady time since which all the parts are proved to have stood as they do now. */
gint64 age_rule_present_since_ms(const struct age_evidence *seen);
/* When the oldest part appeared, on the steady clock. An older process is a stranger. */
gint64 age_rule_born_ms(const struct age_evidence *seen);
/* Whether the part's own dates show that it was in place before the run began. */
bool age_rule_predates_run(const struct clocks *clocks, const struct part *part);

struct age_terms {
	gint64 settle_ms;
	gint64 watch_ms; /* how long `reap` watches an orphan */
	gint64 asked_ms; /* a tenant may have been registered since, so age stops there */
};

/* How much of each wait is left. At 0 or less it is over, and the thing is not young. */
gint64 age_rule_settle_left_ms(const struct age_terms *terms, gint64 age_ms);
gint64 age_rule_watch_left_ms(const struct age_terms *terms, const struct past *past);
/* FACT_YOUNG in a sweep goes by this age, and in `reap` by this answer. */
gint64 age_rule_age_ms(const struct age_terms *terms, const struct age_evidence *seen);
bool age_rule_is_watched_out(const struct age_terms *terms, const struct past *past);

/*
 * FACT_OVER_LIMIT. `tripped` is the highest limit that has held back any of those that are due, or
 * -1. That a few have been dealt with says nothing of the rest, so only a higher one lets them go.
 */
bool age_rule_is_over_limit(guint due, gint64 tripped, gint64 limit);
