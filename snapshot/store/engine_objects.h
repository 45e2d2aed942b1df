/* What is remembered of containers, networks and volumes after their runs have closed. */
#pragma once

#include "policy/part.h"
#include "snapshot/store/store.h"

/* In a transaction: drops the names that no event has. */
void engine_objects_prepare(struct store *store);

/* Those that were proved leaks and may still be there. Each is a part whose name is its id. */
GArray *engine_leaks_list(struct store *store, GError **error);
bool engine_leaks_have(struct store *store, const struct part *leak);
/* These three go in a transaction. */
void engine_leaks_add(struct store *store, const struct part *leak);
void engine_leaks_delete(struct store *store, const struct part *leak);
/* Lets the history of that id be found by a name such as "container:db". */
void engine_names_add(struct store *store, const char *name, const char *id);

/* The labels, as JSON, of the volume whose data a removal holds. It must be in the journal. */
bool engine_volumes_save(struct store *store, const char *token, const char *labels,
			 GError **error);
/* *labels is NULL if none were saved. */
bool engine_volumes_find(struct store *store, const char *token, char **labels, GError **error);
