/* Deletes trees for good. See snapshot/host/tree.h for what is never followed or entered. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Takes a resolved path. What cannot go is named in the error, and the rest goes. */
bool erase_tree(const char *real, GError **error);
/* The same, but FAULT_HELD_BACK at the deadline or at a pending INT or TERM. */
bool erase_tree_until(const char *real, gint64 deadline_ms, GError **error);

/* Opens up the caller's own closed directories, so that all of a tree can be looked at. */
void erase_unlock(const char *real);
