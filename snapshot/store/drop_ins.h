/* Remembers each drop-in's text, since a rewrite in place or a full disk cuts one short. */
#pragma once

#include "snapshot/host/live_config.h"
#include "snapshot/store/store.h"

/* Brings the record up to date. The text of a drop-in that is cut short stays in it. */
bool drop_ins_remember(struct store *store, GError **error);

/* Lets those texts count in `live` from now on, and notes each drop-in that is cut short. */
bool drop_ins_recall(struct store *store, struct live_config *live, GPtrArray *notes,
		     GError **error);
