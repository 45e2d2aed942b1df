/* The other runs that are live, and what each may have a stake in. */
#pragma once

#include "snapshot/watch/link.h"
#include "sweep/plan/candidate.h"

struct peers {
	GHashTable *silent; /* ids of runs whose watcher did not answer, and is not asked again */
	GPtrArray *live;    /* with the overdue ones; NULL until they are needed */
};

/* Has a run's watcher drain. One that once kept silent is not waited for again. */
enum link_reply peers_drain(struct peers *peers, const struct request *request,
			    const struct run *run, pid_t about);

/*
 * Whether a run nested in the request's run, or a live one with the same owner, may have made the
 * agent. Its watcher sees their writes as its own run's.
 */
enum answer peers_contest(struct peers *peers, const struct request *request,
			  const struct candidate *candidate, char **why);

/* The same for a stray, by the kind and name of its trace. */
enum answer peers_contest_stray(struct peers *peers, const struct request *request,
				const char *kind, const char *name, char **why);

/* FACT_PEER_MADE and FACT_PEER_OPEN. */
enum answer peers_made(struct peers *peers, const struct request *request,
		       struct candidate *candidate, char **why);
enum answer peers_were_open(struct peers *peers, const struct request *request,
			    struct candidate *candidate, char **why);
