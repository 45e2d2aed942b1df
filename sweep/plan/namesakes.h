/*
 * An object with the name of one that was here before the run may be a service, deployed anew. That
 * does not hold where the earlier one was a leak.
 */
#pragma once

#include "snapshot/kinds/stray.h"
#include "snapshot/store/runs.h"

/*
 * Completes the ids of a snapshot: adds the names of the containers, running or not, and leaves out
 * what stands for a leak. Forgets the leaks that have gone.
 */
void namesakes_snapshot(struct store *store, const struct run *run, struct stray_view *stray_view,
			GPtrArray *ids);

/* Why the stray must stay for that, or NULL. */
char *namesakes_guard(struct store *store, const struct run *run, const struct stray *stray);
