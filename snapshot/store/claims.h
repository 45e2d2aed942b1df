/* What a run's watcher saw of who wrote each agent's parts. */
#pragma once

#include "snapshot/store/runs.h"

typedef struct claim {
	gint64 run_serial;
	struct process owner; /* that run's; filled when it is read back */
	char *agent;
	bool by_run;	       /* the owner or a descendant wrote a part */
	bool by_other;	       /* so did somebody else, or somebody unidentified */
	bool account_in_doubt; /* its account appeared while both sides were writing passwd */
	GArray *written;       /* the parts that the run itself wrote; an id may outlast them */
	gint64 first_ms; /* when the first write to its present parts, and the last, were noticed */
	gint64 last_ms;
	GArray *parts;	/* as they stood after the last write that was seen */
	GArray *makers; /* struct process: writers, and their ancestors below the owner */
} Claim;

struct claim *claim_new(gint64 run_serial, const char *agent);
void claim_free(struct claim *claim);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Claim, claim_free)

/* In a transaction. */
void claims_save(struct store *store, const struct claim *claim);

/* *claim is NULL if the watcher saw nothing of that agent. */
bool claims_find(struct store *store, const struct run *run, const char *agent,
		 struct claim **claim, GError **error);
/* Arrays of struct claim that have by_run: one run's, or every run's on one agent. */
GPtrArray *claims_of_run(struct store *store, const struct run *run, GError **error);
GPtrArray *claims_on_agent(struct store *store, const char *agent, GError **error);
