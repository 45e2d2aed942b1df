/*
 * Tells whether a sweep that died had put its new passwd in place, after others have rewritten
 * that.
 *
 * A witness is a second name for the draft, passwd+, and is named for the journal's
 * passwd_changed_ns. If the sweep renamed the draft, the witness is a passwd without the account.
 * If not, it is either still the draft, or the next tool has written its own passwd into that file,
 * with the account.
 */
#pragma once

#include "snapshot/store/store.h"

/* Under shadow's locks, before the journal has that ctime. False if there already is one, or none
 * can be made.
 */
bool passwd_witness_make(gint64 changed_ns);
/* Under the same locks, after the rewrite. It takes the draft along, if that was never used. */
void passwd_witness_dismiss(gint64 changed_ns);
/* Under the locks: deletes those whose ctime no unfinished removal has. */
void passwd_witnesses_prune(struct store *store);

/* Whether it is known that the rewrite of the passwd with this ctime never took the account. */
bool passwd_witness_denies(gint64 changed_ns, const char *user);
