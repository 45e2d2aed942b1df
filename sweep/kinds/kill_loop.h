/* Signals processes and waits for them to end: TERM, a grace, and then rounds of KILL. */
#pragma once

#include "snapshot/host/process.h"

struct kill_loop {
	gint64 grace_ms;    /* from TERM to KILL; with 0, there is no TERM */
	gint64 round_ms;    /* the longest wait after each KILL */
	gint64 patience_ms; /* no round begins later than this after the first */

	/* These two may be NULL. */
	/* After each round, replaces the victims with those there are now, as they may fork. */
	void (*find)(GArray *victims, void *data);
	/* Waits a moment, for a caller with other work meanwhile. False cuts the grace short. */
	bool (*pause)(void *data);
	void *data;
};

/* `victims` is an array of struct process. Those that are still there at the end stay in it. */
void kill_loop_run(const struct kill_loop *loop, GArray *victims);
