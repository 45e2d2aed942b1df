/*
 * Whether another live run uses a container, a network or a volume: its proxy says so, or one of
 * its processes is a client that no proxy sees.
 */
#pragma once

#include "policy/verdict.h"
#include "sweep/plan/request.h"

struct engine_peers {
	GPtrArray *live;     /* NULL until they are needed */
	GHashTable *clients; /* an engine to why a run's client keeps its objects, or to NULL */
	GHashTable *
		silent; /* the ids of the runs whose proxy could not tell, and is not asked again */
};

/* The next question looks afresh. */
void engine_peers_forget(struct engine_peers *peers);
void engine_peers_clear(struct engine_peers *peers);

/* `meanings` are sets of the mentions that would mean the object, and end with NULL. */
enum answer engine_peers_use(struct engine_peers *peers, const struct request *request,
			     const char *engine, GHashTable *const *meanings, char **why);
