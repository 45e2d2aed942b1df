/*
 * The traces of System V shared memory. A segment names its creator's pid, and no event tells of
 * it. Each reading stands in for the events: a new segment is looked up like a write, while the
 * lineage still knows whether that pid has changed hands since the reading before.
 */
#pragma once

#include "snapshot/watch/lineage.h"
#include "snapshot/watch/trace_queue.h"

struct segments;

/* Borrows the queue. Segments that exist now are nobody's. */
struct segments *segments_new(struct trace_queue *queue);
void segments_free(struct segments *segments);

/* Before every drain of fork records, and after it. The first is true if any is new,
 * or has a new user. */
bool segments_read(struct segments *segments);
void segments_attribute(struct segments *segments, struct lineage *lineage);
