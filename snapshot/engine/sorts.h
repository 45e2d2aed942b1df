/* The three sorts of object that an engine keeps, and how its API speaks of them. No I/O. */
#pragma once

#include "snapshot/engine/api.h"

/* An object with this label stays, whatever its value. */
#define ENGINE_KEEP_LABEL "sweepsafe.keep"

/* With a run's id, the name of the link by which its containers bind the engine's socket. */
#define ENGINE_LINK_PREFIX "engine-"

#define ENGINE_SHORT_ID_LENGTH 12

enum sort { SORT_CONTAINER, SORT_NETWORK, SORT_VOLUME, SORT_COUNT };

extern const struct sort_words {
	const char *name;	/* also that of its kind of stray */
	const char *collection; /* in the API's paths */
	const char *key;	/* the member that tells one from all others */
	const char *listing;
} sorts[SORT_COUNT];

/* SORT_COUNT if there is none. */
enum sort sort_named(const char *name);

/* The array in the answer to a listing, or NULL. */
json_t *sort_rows(enum sort sort, json_t *listing);

/* Adds the names in a container's row of a listing, without their slash. */
void sort_names_add(GPtrArray *names, const json_t *row);

/* Where the API has an object's inspection. */
char *sort_target(enum sort sort, const char *word);
/* The name in an inspection, without its slash. */
const char *sort_name(const json_t *object);
/* Why an object is meant to last, from its inspection or a request to create it. Or NULL. */
const char *sort_why_lasting(const json_t *object);
/* Whether it looks like one that the engine made up, which never comes again. */
bool sort_is_random_name(const char *name);

/* A mention is "SORT:WORD", and the word is a name, an id or the start of an id. */
void mentions_add(GPtrArray *mentions, enum sort sort, const char *word);
/* Adds all that a container refers to, from a request to create it or from its inspection. */
void mentions_of_container(GPtrArray *mentions, const json_t *container);
/* The same for a network. */
void mentions_of_network(GPtrArray *mentions, const json_t *network);
/* Adds every mention that would mean the object. `id` is empty for a volume. */
void mentions_of_object(GPtrArray *mentions, enum sort sort, const char *id, const char *name);
