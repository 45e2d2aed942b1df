/* Plans what becomes of a run's strays, a kind at a time. It changes nothing but the database. */
#pragma once

#include "policy/plan.h"
#include "snapshot/host/live_config.h"
#include "sweep/plan/request.h"

/* What the rest of the sweep knows. It is borrowed, and may grow between plans. */
struct stray_setting {
	const struct request *request; /* of the run, with its scope */
	struct live_config *live;
	bool records; /* false for an audit */
	bool enforcing;
	GPtrArray *own_paths;	 /* resolved: the run's lane, and its own agents' parts */
	GPtrArray *needed_paths; /* resolved: what this command has yet to read or write */
	GHashTable *makers;	 /* the pids that made agents which are wanted */
	GPtrArray *notes;
};

typedef struct stray_planner StrayPlanner;

/* Call it before anything is removed. */
struct stray_planner *stray_planner_new(const struct stray_setting *setting);
void stray_planner_free(struct stray_planner *planner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StrayPlanner, stray_planner_free)

/* Fills the plan with those of the kind that no earlier plan had. FAULT_USAGE if none ever can. */
bool stray_planner_plan(struct stray_planner *planner, enum part_kind kind, struct plan *plan,
			GError **error);
/* For entries of the latest plan. Its data is the planner. */
plan_check stray_planner_check;
/* After each plan. What is still due, as in a dry run, counts as gone for the later ones. */
void stray_planner_conclude(struct stray_planner *planner, const struct plan *plan);

/* After processes have been ended: lets their readers finish, and accounts for their last writes.
 */
void stray_planner_see_out(struct stray_planner *planner);

/* Whether the run's watcher did not answer, and may yet prove what the latest plan could not. */
bool stray_planner_awaits_watcher(const struct stray_planner *planner);

/* False if an engine gave no list; with FAULT_USAGE if nothing of the run's can be missing. */
bool stray_planner_missed_none(struct stray_planner *planner, enum part_kind kind, GError **error);

/*
 * The ids that a run's snapshot must hold. A kind that cannot be listed is left out, and named.
 */
GPtrArray *stray_planner_snapshot(struct store *store, const struct run *run,
				  const struct scope *scope, gint64 deadline_ms,
				  GPtrArray *warnings);
