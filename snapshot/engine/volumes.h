/* Where an engine keeps a volume's data, and whether that can be moved aside. */
#pragma once

#include "policy/part.h"
#include "snapshot/engine/sorts.h"

/* In a volume's own directory, with either engine. */
#define VOLUME_DATA_NAME "_data"

/*
 * The resolved directory of a volume that was inspected. NULL if the engine has none for it, or if
 * it cannot be seen from here.
 */
char *volume_directory(const char *engine, const json_t *volume);
/* Stamps the part by that directory. Without one, the stamp stays zero. */
void volume_stamp(const char *directory, struct part *part);

/*
 * Why removing the volume would lose something for good, or NULL. `directory` may be NULL. *data is
 * set to the path that must go to the quarantine first, if it holds anything.
 */
char *volume_weigh(const json_t *volume, const char *name, const char *directory, char **data);

/* Makes an empty volume. `labels` may be NULL. */
bool volume_create(const char *engine, const char *name, json_t *labels, gint64 deadline_ms,
		   GError **error);
