/*
 * Which objects a request to create something has brought into being. The answer does not tell: to
 * create a volume that exists is no error, and a container makes the volumes that it lacks. So the
 * engine is asked before the request, and again after it.
 */
#pragma once

#include "policy/part.h"
#include "snapshot/engine/sorts.h"

typedef struct creations {
	const char *engine;
	GPtrArray *absent; /* the volumes that the request names, and the engine lacked */
	char *namesake; /* the id of the network that had the name; "" for none, NULL if unknown */
} Creations;

/* Before the engine gets the request. `creations` is zeroed, but for its engine. */
void creations_begin(struct creations *creations, enum sort sort, const json_t *request);

typedef void creations_found(enum sort sort, const char *word, const struct part *stamp,
			     void *data);
/* Calls `found` for each new object. `answer` is NULL unless the engine agreed. */
void creations_find(const struct creations *creations, enum sort sort, const json_t *request,
		    const json_t *answer, creations_found *found, void *data);
/* It can then be begun again. */
void creations_clear(struct creations *creations);
