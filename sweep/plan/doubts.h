/* Holds the probes' answers against the host: text that may be no list, and names that are near. */
#pragma once

#include "probes/listings.h"
#include "probes/near.h"
#include "snapshot/host/accounts.h"

typedef struct doubts {
	struct accounts *accounts;
	GHashTable *exact;	 /* the listed names that have been seen to be an agent's */
	struct near_names *near; /* the other listed names */
	GHashTable *fields;	 /* the answers' other words */
	struct near_names *near_fields;
	char *unchecked; /* why an answer of the last round may be no list, or NULL */
	char *failure;	 /* why the host could not be read, or NULL */
} Doubts;

struct doubts *doubts_new(void);
void doubts_free(struct doubts *doubts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Doubts, doubts_free)

/* After each round. It looks at the host afresh, since agents come and go during a sweep. */
void doubts_update(struct doubts *doubts, const struct listings *listings,
		   const struct scope *scope);

/* All that the answers say of one agent. Each is NULL unless it holds. */
struct wants {
	const char *lister;    /* the probe that lists it */
	const char *mentioner; /* one that names it, but not where `match` looks */
	const char *near_name; /* a listed name that is no agent's, and could mean it */
};

/* `doubts` may be NULL. */
struct wants doubts_find_wants(const struct doubts *doubts, const struct listings *listings,
			       const char *id, const char *user);
/* Whether any of those holds, or could not be found out. */
bool doubts_may_be_listed(const struct doubts *doubts, const struct listings *listings,
			  const char *id, const char *user);
/* Words a near name for a report. */
char *doubts_describe_near(const struct listings *listings, const char *name, const char *id);
