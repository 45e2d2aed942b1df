/* Remembers each drop-in's text, since one that is rewritten in place is cut short for a while. */
#pragma once

#include "snapshot/host/live_config.h"
#include "snapshot/store/store.h"

/* Brings the record up to date. The text of a drop-in that is cut short stays in it for a while. */
bool drop_ins_remember(struct store *store, const struct policy *policy, GError **error);

/* Lets those texts count in `live` from now on, and notes each drop-in that is cut short. */
bool drop_ins_recall(struct store *store, struct live_config *live, GPtrArray *notes,
		     GError **error);
