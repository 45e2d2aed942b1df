/* The host's processes by a number that several may share, from one scan of /proc. */
#pragma once

#include <glib.h>

enum process_key {
	PROCESS_BY_GID,	  /* each gid that it has, supplementary ones too */
	PROCESS_BY_NETNS, /* the inode of the network namespace of each of its threads */
	PROCESS_KEY_COUNT
};

/* NULL if /proc cannot be listed. A process that cannot be looked into is left out. */
GHashTable *process_index_read(enum process_key key, GError **error);
/* The pids with that number, in order. An array of pid_t that the index owns. */
GArray *process_index_pids(GHashTable *index, guint64 number);
