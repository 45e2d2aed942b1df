/* What the upgrade from format 1 does about the processes of the release that wrote it. */
#pragma once

#include "snapshot/store/sql.h"

/*
 * Waits for those that remove, restore or purge, since they could not record the rest of their
 * work. Until the descriptor is closed, no other can begin to remove. -1 at the store's deadline.
 */
int format_1_await_sweeps(struct store *store, GError **error);

/* In the upgrade's transaction. A running job's watcher can save nothing more, so it is lost. */
void format_1_lose_watches(struct store *store);
