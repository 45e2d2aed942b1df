/* The tables, and the steps that bring an older database up to STORE_FORMAT. */
#pragma once

#include "snapshot/store/sql.h"

#define STORE_FORMAT 1

/* The database's format: 0 for an empty one. Refuses a newer one, and another program's. */
bool schema_check(struct store *store, int *format, GError **error);

/* Applies the missing steps in a transaction. */
void schema_upgrade(struct store *store);

/* In a transaction: makes the tables that a database of this format may lack. */
void schema_extend(struct store *store);
bool schema_has_table(struct store *store, const char *name);
/* In a transaction: extends the schema if it lacks that table. */
void schema_need_table(struct store *store, const char *name);
