/* Whether an agent is the run's own, from what the run's watcher saw. */
#pragma once

#include "snapshot/store/traces.h"
#include "sweep/plan/peers.h"

struct proof {
	struct peers *peers;
	const GArray *ancestors; /* this process and those above it */
	GPtrArray *notes;
	enum link_reply watcher;
};

/* Has the watcher of the request's run catch up, and learns whether it can still be believed. */
void proof_drain(struct proof *proof, const struct request *request);

/* Sets the candidate's claim, watched, origin, maker_runs and GROUND_OWN. */
void proof_weigh(struct proof *proof, const struct request *request, struct candidate *candidate);

/* Gives the entry its made_by and mark, unless it has them. The trace may be NULL. */
void proof_name_maker(struct plan_entry *entry, const struct trace *trace);
/* Why one of these processes may be in mid-spawn, or NULL. */
char *proof_running_maker(struct proof *proof, const struct request *request, const GArray *makers);
/* Why the watcher proves nothing at all, or NULL. */
char *proof_flaw(struct proof *proof, const struct request *request);
/* "made by this run" */
char *proof_origin(const struct request *request);
