/* The locks in the state directory. Each is an flock, freed when its descriptor is closed. */
#pragma once

#include "snapshot/store/store.h"

#define TURN_SWEEP "sweep.lock" /* held while agents are removed or restored */
#define TURN_REAP "reap.lock"
#define TURN_PURGE "purge.lock"

/* Waits until the deadline, which may have passed. FAULT_HELD_BACK if it is still taken then. */
int turn_take(const struct store *store, const char *name, gint64 deadline_ms, GError **error);

/* The holder says when it means to be done, so that those who find it taken can judge it. */
void turn_promise(int fd, gint64 deadline_ms);
bool turn_is_overdue(const struct store *store, const char *name);
