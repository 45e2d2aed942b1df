/*
 * Reaches a path without being led elsewhere. The directory that the configuration names may lie
 * behind the administrator's links; below it, no link is followed.
 */
#pragma once

#include "policy/verdict.h"

#include <glib.h>
#include <sys/stat.h>

/*
 * The path with the links in its first fixed_length bytes resolved. A link there that belongs to
 * neither root nor the caller is an error. *real is NULL if that directory does not exist.
 */
bool place_resolve(const char *path, size_t fixed_length, char **real, GError **error);
/* The same, where all but the last component is fixed. */
bool place_resolve_parent(const char *path, char **real, GError **error);

/* An O_PATH descriptor of a resolved path's parent, or -1 with errno set. */
int place_open_parent(const char *real);
const char *place_name(const char *path);

/* statx() that follows no link, mounts nothing and never waits for a file system's server. */
bool place_stat(int dir_fd, const char *name, struct statx *status);
/* The same through one of /proc's links. */
bool place_stat_target(int dir_fd, const char *name, struct statx *status);
bool place_is_mount(const struct statx *status);
bool place_is_same(const struct statx *one, const struct statx *other);
gint64 place_time_ns(struct statx_timestamp time);

/* Whether a resolved path exists. UNKNOWN leaves errno set. */
enum answer place_exists(const char *real);

/* Whether `path` is `directory` or lies below it, going by the text. */
bool place_is_within(const char *path, const char *directory);

/*
 * Resolves a path from `start`, asking `read_link` about each step on the way. That gives a link's
 * target, or NULL for anything else. Nothing here touches a file system.
 */
char *place_trace(const char *start, const char *path,
		  char *(*read_link)(const char *step, const void *data), const void *data);

/* Whether it is a file with contents and one name, and any of its dates is before that time. */
bool place_is_sole_copy_from_before(const struct statx *status, gint64 wall_ns);
