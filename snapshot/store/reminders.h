/* Which keeps cron's `reap` has told a person of, so that it does so once a day. */
#pragma once

#include "snapshot/store/store.h"

/*
 * These go in one transaction. A series is the passes that go to one reader, and a keep is any text
 * that stays the same while the trouble does.
 */

/* Whether it is new, or was last told a day ago. It then counts as told. */
bool reminders_are_due(struct store *store, const char *series, const char *keep, gint64 pass_ms);
/* After a pass that saw everything: a keep that it lacked is new if it comes again. */
void reminders_forget_others(struct store *store, const char *series, gint64 pass_ms);
