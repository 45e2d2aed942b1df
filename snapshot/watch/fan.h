/*
 * fanotify on directories of any file system that the kernel can watch. A btrfs subvolume cannot
 * share a group with anything else, so there may be several. One directory's events keep their
 * order.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct fan Fan;

/* Needs CAP_SYS_ADMIN. */
struct fan *fan_open(GError **error);
void fan_close(struct fan *fan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fan, fan_close)

/* Readable while there is something to drain. */
int fan_fd(const struct fan *fan);

/*
 * fan_handle() gives what events call the directory, and fan_mark() asks for its events. When
 * either fails, *cause says why this file system cannot be watched. If it is left NULL, errno tells
 * of another failure.
 */
GBytes *fan_handle(int directory_fd, char **cause);
/* `reach` is FAN_MARK_INODE or FAN_MARK_FILESYSTEM. */
bool fan_mark(struct fan *fan, int directory_fd, unsigned reach, guint64 mask, char **cause);
/* The part of a handle that all of its file system shares. */
GBytes *fan_file_system_of(GBytes *handle);

struct fan_event {
	GBytes *directory;
	const char *name;
	guint64 mask;
	pid_t pid;
};

typedef void (*fan_handler)(const struct fan_event *event, void *data);

/* Hands over all that has happened so far. False if events were lost. */
bool fan_drain(struct fan *fan, fan_handler handler, void *data);
