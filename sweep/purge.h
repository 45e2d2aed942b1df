/* Deletes what has outlived its retention. It holds no lock that a sweep needs. */
#pragma once

#include "snapshot/store/journal.h"
#include "sweep/moment.h"
#include "sweep/sweep.h"

enum purge_reach {
	PURGE_OWN_THINGS, /* lanes and history */
	PURGE_EVERYTHING, /* and the quarantine */
};

/* Trouble goes into the report. What the deadline cuts off waits for the next purge. */
void purge_expired(struct sweep *sweep, const struct moment *moment, enum purge_reach reach);

/*
 * How long a removal is kept. It follows its own configuration: as that is now, if this command
 * has read the same file, and otherwise as it was then.
 */
gint64 purge_keep_ms(const struct moment *moment, const struct removal *removal);
