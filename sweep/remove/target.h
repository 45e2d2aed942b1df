/* What the steps of a removal know of the agent that is going, and of the sweep around them. */
#pragma once

#include "snapshot/census.h"
#include "snapshot/inventory.h"

struct target {
	const struct scope *scope;
	const char *id;
	const char *user; /* NULL in a scope without accounts */
	gint64 uid;	  /* -1 unless the account exists: a freed uid may be somebody else's */
	gint64 born_ms;	  /* see struct census_subject */
	gint64 deadline_ms;

	struct census *census;
	struct accounts **accounts;
	/* Whether an agent with this id is on the host or listed. Unknown counts as yes. */
	bool (*exists)(const char *id, void *data);
	void *data;
};

/* Reads passwd again. NO if the account has gone; an error if its name or uid changed hands. */
enum answer target_has_account(const struct target *target, GError **error);

/* Whether a unit's name or an extra path fits one of `texts` for another agent as well. */
bool target_shares(const struct target *target, const GPtrArray *texts, const char *name);

/* A unit's glob for one agent, or NULL if it needs a uid. The id in it matches only itself. */
char *target_glob(const char *text, const char *id, gint64 uid);
