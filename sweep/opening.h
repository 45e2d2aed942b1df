/* Opens a run: starts its watcher, and takes its snapshot. */
#pragma once

#include "snapshot/store/runs.h"

/*
 * Adds the run, which origin_new_run() made and the caller filled in, to the database. `config` is
 * its configuration with the drop-ins. What a person should know is added to `warnings`.
 */
bool opening_open(struct store *store, struct run *run, const struct config *config,
		  gint64 deadline_ms, GPtrArray *warnings, GError **error);

/* Closes it, and stops its watcher. */
bool opening_close(struct store *store, const struct run *run, GError **error);
