/*
 * The record of a run's build. Its file has a line for each stamp, "SHA256 TIME PATH", with the
 * time in nanoseconds since 1970 and the path in C escapes. A later line for a path replaces an
 * earlier one.
 */
#pragma once

#include "sweep/lane/lane.h"

/* Records all of the files or none. What is written after it returns is newer than the stamp. */
bool stamps_add(const struct lane *lane, char *const *paths, GError **error);

/* FAULT_UNATTRIBUTED unless there is a stamp and every stamped file is unchanged. */
bool stamps_check(const struct lane *lane, gint64 *latest_wall_ns, GError **error);
