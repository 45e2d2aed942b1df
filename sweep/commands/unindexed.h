/*
 * Quarantine and lanes that the database does not know, because it was lost or replaced. Their
 * manifests say how long to keep them. Without one, only what lies in the state directory is known
 * to be its own: the other places are shared with other state directories.
 */
#pragma once

#include "snapshot/host/live_config.h"
#include "sweep/commands/sweeper.h"

/* Adds a line for each, and for each lost run that may be live. Changes nothing. */
bool unindexed_describe(struct store *store, const struct live_config *live, GPtrArray *lines,
			GError **error);

/* Under the purge's lock. Trouble with one of them goes into the report. */
bool unindexed_purge(struct sweeper *sweeper, struct live_config *live, bool quarantine,
		     GError **error);
