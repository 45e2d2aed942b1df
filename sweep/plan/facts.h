/* Asks each source for its facts, has the verdict function decide, and words why. */
#pragma once

#include "sweep/plan/busy.h"
#include "sweep/plan/doubts.h"
#include "sweep/plan/guards.h"
#include "sweep/plan/life.h"
#include "sweep/plan/peers.h"
#include "sweep/plan/review.h"

/* The planner's. Each gatherer is handed only its own. */
struct sources {
	struct request request;
	struct live_config *live;
	char *broken; /* why `live` could not be read again, or NULL */
	struct listings *listings;
	struct doubts *doubts;
	struct host_view host_view;
	struct account_files *rows; /* NULL until they are needed in this look */
	struct guards guards;
	struct peers peers;
	struct busy busy;
	struct life life;
	const struct review *review;  /* NULL unless only what it pins may go */
	gint64 settle_ms, max_delete; /* negative unless they override the configuration */
	bool is_last_sweep;	      /* no other sweep of this run is to be expected */
	/* Of those that are due by age alone, once the first decisions are in. */
	guint aged_due;
	gint64 tripped_limit; /* the highest that has held one of them back, or -1 */
};

/* Whether the answers can show that an agent is unlisted. */
bool sources_are_whole(const struct sources *sources);
gint64 sources_max_delete(const struct sources *sources);

/*
 * Gathers afresh the facts before `end`, and leaves the others as they were. One that the decision
 * does not turn on is not gathered at all.
 */
void facts_weigh(struct sources *sources, struct candidate *candidate, enum fact end);
/* Gathers one fact again for a candidate that is due. */
void facts_weigh_one(struct sources *sources, struct candidate *candidate, enum fact fact);
