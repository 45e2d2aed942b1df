/* Sees a run's command and all of its descendants to their end, also when the job is cancelled. */
#pragma once

#include "sweep/lane/launch.h"

#define SUPERVISE_NOT_CANCELLED (-1)

struct outcome {
	int status;	     /* as a shell gives it */
	gint64 cancelled_ms; /* when the first signal came */
	guint survivors;     /* processes that could not be ended, such as root's under sudo */
};

/*
 * Call first. After `exec sweepsafe run` the shell's children are ours, and a subreaper could not
 * tell their orphans from the command's. Process 1 adopts strangers too. There, a new child does
 * the work: in it this returns false. In the parent it passes signals on, and returns true with the
 * child's status.
 */
bool supervise_delegate(int *status);

/* The forwarded signals stay blocked afterwards. */
bool supervise_command(struct launch launch, struct outcome *outcome, GError **error);
