/* Finds quarantine and lanes that have neither a row nor a manifest, by looking where they lie.
 * `manifests` has those of all that the database does not know. */
#pragma once

#include "snapshot/host/live_config.h"
#include "snapshot/store/manifests.h"

/* Adds a waiting manifest, not yet written, for each such removal in the state directory. */
bool undescribed_adopt(struct store *store, const struct live_config *live, GPtrArray *manifests,
		       GError **error);

/* Adds a line for each of the caller's in a place that other state directories use too. */
bool undescribed_describe(struct store *store, const GPtrArray *manifests,
			  const struct scope *scope, GPtrArray *lines, GError **error);
