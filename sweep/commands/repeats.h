/* Keeps `reap --quiet` from telling of the same keep at every pass. */
#pragma once

#include "sweep/report/report.h"

/* Marks the keeps that were told within a day. If the database fails, it marks none. */
void repeats_mark(struct store *store, const struct config_file *file, struct report *report);
