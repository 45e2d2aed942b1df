/* The times at which the probes stopped listing an agent that was still on the host. */
#pragma once

#include "snapshot/store/store.h"

struct forgetting {
	char *part; /* the name of the agent's first part */
	gint64 noticed_ms;
	gint64 seen_ms; /* when it was last seen forgotten */
	/* The numbers are stored. A VOID one was an ordinary destroy, and is deleted. */
	enum { FORGETTING_OVER, FORGETTING_STANDS, FORGETTING_VOID } state;
};

/* An array of struct forgetting, which owns their names. */
GArray *forgettings_read(struct store *store, GError **error);
#define FORGETTING_AT(all, i) (&g_array_index(all, struct forgetting, i))

/* In a transaction, after the sightings. Drops those that can concern no agent any more. */
void forgettings_save(struct store *store, const GArray *forgettings);
