/* Whether a quarantined tree may hold the only copy of a file that is older than it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * mv keeps a file's dates, also where it has to copy, and so do tar and `cp -p`. True if a file has
 * a date from before the tree's birth and is no copy of one in /etc/skel, and if that cannot be
 * told.
 */
bool older_files_may_be_in(const char *real, gint64 deadline_ms);
