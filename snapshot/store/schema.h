/* The tables, and the steps that bring an older database up to STORE_FORMAT. */
#pragma once

#include "snapshot/store/store.h"

/* The database's format: 0 for an empty one. Refuses a newer one, and another program's. */
bool schema_check(struct store *store, int *format, GError **error);

/* Applies the missing steps in one transaction. */
bool schema_upgrade(struct store *store, GError **error);
