/*
 * A daemon that has forgotten one tenant may have forgotten others, which no command ever saw
 * listed. This keeps track of when that happened.
 */
#pragma once

#include "snapshot/store/forgettings.h"
#include "sweep/plan/memory.h"

/*
 * The scope's forgettings, brought up to date with the look and its candidates, whose past has been
 * recalled. The look must be one in which every probe answered; otherwise give no candidates.
 */
GArray *forgotten_review(struct store *store, const struct observation *observation,
			 const struct config *config, const GPtrArray *candidates, GError **error);
/* In a transaction, after the sightings. */
void forgotten_record(struct store *store, GArray *forgettings);
