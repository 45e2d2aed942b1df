/* Opens and closes the database's files, also on a disk that is full or read-only. */
#pragma once

#include "snapshot/store/sql.h"

/* Sets store->db, and *format as schema_check() does. A NULL path gives an empty database. */
bool connection_open(struct store *store, const char *path, bool writes, int *format,
		     GError **error);
/* From now on store->db is a private copy, and the file is closed. */
bool connection_move_to_memory(struct store *store, GError **error);
void connection_close(struct store *store);

/* SQLite's busy handler: pauses, and tells whether to try again. */
int connection_wait(void *store, int tries);
