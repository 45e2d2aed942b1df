/* How far a watch reached, for whoever sweeps its run after it has ended. */
#pragma once

#include "snapshot/watch/trace_queue.h"

struct horizon;

/* Borrows the queue. */
struct horizon *horizon_new(const struct run *run, struct trace_queue *queue);
void horizon_free(struct horizon *horizon);

/*
 * Queues TRACE_WATCH, and a TRACE_MOUNT for each new mount. Unless it is the last call, it does so
 * only every few seconds, and must be called again within `rest_ms`.
 */
/* All events up to the wall time seen_ns have been entered; `has_news` if any since the last note.
 */
void horizon_note(struct horizon *horizon, bool last, gint64 rest_ms, gint64 seen_ns,
		  bool has_news);
