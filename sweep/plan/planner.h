/* Observes, asks and decides, and gives back a plan. It changes nothing but the database. */
#pragma once

#include "policy/base/progress.h"
#include "policy/plan.h"
#include "probes/listings.h"
#include "snapshot/host/live_config.h"
#include "snapshot/host/process_table.h"
#include "sweep/plan/request.h"
#include "sweep/plan/review.h"

struct planner_options {
	bool records;		      /* false for an audit */
	gint64 settle_ms, max_delete; /* negative unless they override the configuration */
	const GPtrArray *only;	      /* ids or account names that the operator chose, or NULL */
	const struct review *review;  /* NULL unless they were chosen with a plan */
	struct progress progress;
	bool is_sweep;	    /* a job's own, rather than `reap` or `audit` */
	bool is_last_sweep; /* no other sweep of its run is to be expected */
};

/* One serves all the plans of a command. It borrows what it is given. */
struct planner *planner_new(const struct planner_options *options, struct listings *listings,
			    struct process_table *process_table, GPtrArray *notes);
void planner_free(struct planner *planner);

/* Fills the plan's entries. */
bool planner_plan(struct planner *planner, const struct request *request, struct live_config *live,
		  struct plan *plan, GError **error);

/* For entries of the latest plan. Its data is the planner. */
plan_check planner_check;

/* Keeps later plans away from the agent that has any of these parts. */
void planner_settle(struct planner *planner, const GArray *parts);
void planner_unsettle(struct planner *planner, const GArray *parts);
