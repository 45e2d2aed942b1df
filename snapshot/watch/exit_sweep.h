/* The sweep that a watcher starts when its run's owner has ended without one. */
#pragma once

#include "snapshot/store/runs.h"

/*
 * Starts it if the run asked for one, is still open, and has had no dry sweep. Gives the child's
 * pid, or 0. All that it says goes to report_fd.
 */
pid_t exit_sweep_start(struct store *store, const struct run *run, int report_fd);
