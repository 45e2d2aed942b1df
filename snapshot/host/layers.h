/* Reads the directories of an overlay mount from its options. Does no I/O. */
#pragma once

#include "snapshot/host/mount_view.h"

/*
 * Takes the options with the mount table's escapes in them. Gives the lower, data, upper and work
 * directories as whoever mounted it spelled them: they may be relative, or lead through links.
 */
char **layers_parse(const char *options);

/*
 * The table does not say where relative layers started. These are their resolved paths from each
 * directory above the mount's target that has them all, as Docker's has.
 */
GPtrArray *layers_guess(const struct mount_view *view, const char *target, char **layers);
