/* Tells who changes the entries of some directories, whatever comes to be at their paths. */
#pragma once

#include "snapshot/watch/fan.h"

#include <sys/fanotify.h>

#define DIRECTORY_APPEARING (FAN_CREATE | FAN_MOVED_TO)

struct change {
	const char *directory; /* lasts as long as the group */
	const char *name;
	/* FAN_* bits, several where the kernel merged events. 0 if it was found in a new directory.
	 */
	guint64 mask;
	pid_t pid;
};

typedef struct directories Directories;

/* Needs CAP_SYS_ADMIN. */
struct directories *directories_open(GError **error);
void directories_close(struct directories *directories);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Directories, directories_close)

/* Asks for DIRECTORY_APPEARING and `mask`. It may appear, be replaced or be mounted over later. */
void directories_add(struct directories *directories, const char *path, guint64 mask);
/* Begins to watch those that were added. One on a file system that cannot be watched is no error.
 */
bool directories_mark(struct directories *directories, GError **error);
/* Maps each that has ever lain on such a file system to the cause. Borrowed; a drain may add to it.
 */
GHashTable *directories_unwatched(const struct directories *directories);

/*
 * Each asks for more events, of a file or directory or of its whole file system, and gives what
 * they will call it; or NULL. They come to a reader's take_any.
 */
GBytes *directories_follow(struct directories *directories, int fd, guint64 mask);
GBytes *directories_follow_file_system(struct directories *directories, int fd, guint64 mask);

/* Readable while there is something to drain. */
int directories_fd(const struct directories *directories);

struct change_reader {
	void (*take)(const struct change *change, void *data);
	void *data;
	fan_handler take_any; /* gets every event as it came; may be NULL */
	void *any_data;
};

/*
 * Hands over all that has happened so far. `recheck` looks for replaced directories even though no
 * event says so, as after a change in the mount table. False if events were lost.
 */
bool directories_drain(struct directories *directories, bool recheck,
		       const struct change_reader *reader);
