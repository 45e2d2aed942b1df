/* Finds quarantine and lanes that have neither a row nor a marker, by looking where they lie.
 * `markers` has those of all that the database does not know. */
#pragma once

#include "snapshot/host/live_config.h"
#include "snapshot/store/markers.h"

/* Adds a waiting marker, not yet written, for each such removal in the state directory. */
bool unmarked_adopt(struct store *store, const struct live_config *live, GPtrArray *markers,
		    GError **error);

/* Adds a line for each of the caller's in a place that other state directories use too. */
bool unmarked_describe(struct store *store, const GPtrArray *markers, const struct scope *scope,
		       GPtrArray *lines, GError **error);
