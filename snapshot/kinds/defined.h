/* Lists the parts that the operator defines. Their observer reads a host view's `part_lists`. */
#pragma once

#include "policy/definition.h"
#include "probes/listings.h"

/* Runs each definition's `list`, as one round of probes. */
void defined_list(struct listings *lists, const struct scope *scope, enum listings_tries tries,
		  gint64 deadline_ms);
/* Adds the id of each name that the lists have now, for a run's snapshot. */
void defined_snapshot(const struct scope *scope, gint64 deadline_ms, GPtrArray *ids);
char *defined_snapshot_id(const char *label, const char *name);
/* How a definition's `list` answered in the latest round, or NULL if it was no part of it. */
const struct probe_result *defined_result(const struct listings *lists,
					  const struct definition *definition);
