/* Root's Podman. It has no daemon: each object is an entry in a directory, made by the client. */
#pragma once

#include "snapshot/engine/sorts.h"

/* Where objects of the sort appear. Empty unless the caller is root, and Podman is installed. */
char **podman_directories(enum sort sort);
/* The id or name of the object that an entry of such a directory stands for, or NULL. */
char *podman_word(enum sort sort, const char *entry);
/* The entry of the object, or NULL if there is none. */
char *podman_path(enum sort sort, const char *word);

/* The containers' names, from its storage and without running it. NULL if they cannot be read. */
GPtrArray *podman_names(void);
/* The inspection of every container, as an array. */
json_t *podman_containers(gint64 deadline_ms, GError **error);
/* The same for every network or every volume. */
json_t *podman_rows(enum sort sort, gint64 deadline_ms, GError **error);
bool podman_volume_create(const char *name, json_t *labels, gint64 deadline_ms, GError **error);
/* Podman refuses while another container needs it. */
bool podman_remove(enum sort sort, const char *word, gint64 deadline_ms, GError **error);
