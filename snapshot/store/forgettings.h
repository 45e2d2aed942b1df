/* The times at which the probes stopped listing an agent that was still on the host. */
#pragma once

#include "policy/past.h"
#include "snapshot/store/store.h"

/* An array of struct forgetting, which owns their names. */
GArray *forgettings_read(struct store *store, GError **error);

/* In a transaction, after the sightings. Drops those that can concern no agent any more. */
void forgettings_save(struct store *store, const GArray *forgettings);
