/* What the planner knows while it makes or checks a plan, and how each family of candidates is
 * handled. */
#pragma once

#include "policy/base/progress.h"
#include "sweep/plan/busy.h"
#include "sweep/plan/doubts.h"
#include "sweep/plan/guards.h"
#include "sweep/plan/life.h"
#include "sweep/plan/proof.h"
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

/* Each gatherer is handed only its own. */
struct sources {
	struct planner_options options;
	struct request request;
	const struct family *family;
	struct live_config *live;
	char *broken;	   /* why `live` could not be read again, or NULL */
	GArray *ancestors; /* this process and those above it */
	struct host_view host_view;
	struct guards guards;
	struct peers peers;
	struct proof proof;
	GPtrArray *candidates;

	/* The rest has no say over strays, which have struct stray_sources. */
	GPtrArray *inventory;
	gint64 looked_ms;    /* just before it was taken */
	GHashTable *settled; /* names of the parts that an earlier plan has spoken for */
	struct listings *listings, *part_lists;
	struct doubts *doubts;
	struct account_files *rows; /* NULL until they are needed in this look */
	struct busy busy;
	struct life life;
	/* Of those that are due by age alone, once the first decisions are in. */
	guint aged_due;
	gint64 tripped_limit; /* the highest that has held one of them back, or -1 */
};

/* Agents, remnants or strays. The planner calls these in the order in which they stand. */
struct family {
	/* Adds the candidates, stamped. NO if there is nothing to decide, UNKNOWN on failure. */
	enum answer (*list)(struct sources *sources, struct plan *plan, GError **error);
	/* Once the watchers have caught up: sets the candidate's origin and grounds. */
	void (*attribute)(struct sources *sources, struct candidate *candidate);
	/* Asks whoever else has a say, has facts_weigh() decide, and fills the plan's entries. */
	bool (*decide)(struct sources *sources, struct plan *plan, GError **error);

	/* A check. The first stamps them afresh; at CHECK_ALL they are then attributed again. */
	void (*look_again)(struct sources *sources, const GPtrArray *candidates,
			   enum check_depth depth);
	void (*decide_again)(struct sources *sources, const GPtrArray *candidates,
			     enum check_depth depth);
	/* When the evidence will be too old to act on. NULL if it never is. */
	gint64 (*expiry_ms)(const struct sources *sources);

	/* A fact that it does not find stays unknown and keeps, unless it is inapplicable. */
	enum answer (*fact_find)(struct sources *sources, struct candidate *candidate,
				 enum fact fact, char **why);
	unsigned inapplicable;
};

/* Appends one to sources->candidates. */
struct candidate *sources_add_candidate(struct sources *sources, struct agent *agent);

/*
 * Gathers afresh the stale facts, and the eager ones among them even if the decision does not turn
 * on them. Sets the candidate's decision and reason.
 */
void facts_weigh(struct sources *sources, struct candidate *candidate, unsigned stale,
		 unsigned eager);
/* The same for one fact of a candidate that is due. */
void facts_weigh_one(struct sources *sources, struct candidate *candidate, enum fact fact);
