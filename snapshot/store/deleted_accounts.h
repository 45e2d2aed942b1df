/* The accounts of agents that were seen, and that somebody other than sweepsafe has deleted. */
#pragma once

#include "snapshot/kinds/remnants.h"
#include "snapshot/store/store.h"

/* In a transaction, before its sightings are missed. `home` may be NULL. */
void deleted_accounts_add(struct store *store, const char *user, const char *home,
			  gint64 looked_ms);

/* Those of the scope that are absent now, with any that no command has yet recorded as gone. */
GArray *deleted_accounts_read(struct store *store, const struct scope *scope,
			      const struct accounts *accounts, GError **error);
