/* The tables, and the steps that bring an older database up to STORE_FORMAT. */
#pragma once

#include "snapshot/store/sql.h"

#define STORE_FORMAT 2

/* The database's format: 0 for an empty one. Refuses a newer one, and another program's. */
bool schema_check(struct store *store, int *format, GError **error);

/* Applies the missing steps in a transaction. False if there were none. */
bool schema_upgrade(struct store *store);
