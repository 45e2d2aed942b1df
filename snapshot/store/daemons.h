/*
 * Whether the process that a probe's `pid` means is still there. The number alone cannot tell: it
 * is handed out again, and means another process in each pid namespace.
 */
#pragma once

#include "probes/listings.h"
#include "snapshot/store/store.h"

/* One round of listings_ask(). Without a store, which knows the daemons, no probe retires. */
void daemons_ask(struct listings *listings, struct store *store, const GPtrArray *probes,
		 enum listings_tries tries, gint64 deadline_ms);
