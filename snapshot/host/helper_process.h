/* Starts this program again, as a process that attends a run and outlives the command. */
#pragma once

#include <glib.h>

/*
 * `words` follow the program's name. It has a session of its own, and none of the caller's
 * descriptors or environment. Gives the first line of its output, or as much as came in time.
 */
GString *helper_process_start(const char *const *words, gint64 deadline_ms, GError **error);
