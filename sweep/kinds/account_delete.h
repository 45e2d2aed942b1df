/*
 * The two ways to delete accounts whose removal has come to its last phase.
 * A target that has had to wait, or whose processes are back, is set to go through a phase again.
 */
#pragma once

#include "sweep/kinds/remover.h"

/* How long after its check the deletion of an account may still begin. */
#define ACCOUNT_DELETE_PATIENCE_MS 100
#define ACCOUNT_DELETE_TRIES 3

/* Rewrites the account files once for all. Also clears what is left of accounts that have gone. */
void account_delete_by_rewrite(struct site *site, const GPtrArray *targets);
/* Runs userdel for each. */
void account_delete_by_userdel(struct site *site, const GPtrArray *targets);

/*
 * Comes before either: removes the rows that name them by uid, which are in the journal by now.
 * Afterwards would be too late, since the uid may have a new owner before we have the locks again.
 */
void account_delete_numbered_rows(struct site *site, const GPtrArray *all);

/* Queues for shadow's lock, and gives the descriptor that holds it. With -1 the targets have
 * failed. */
int account_delete_await_turn(struct site *site, const GPtrArray *targets);

/* Has it go back to that phase, and be prepared afresh. */
void account_delete_repeat(struct target *target, enum phase phase);
/*
 * After the last wait before a deletion. If the check has grown old meanwhile, or the name and the
 * uid may have gone to a new account, it is sent back, or fails at the deadline.
 */
bool account_delete_is_timely(const struct site *site, struct target *target, guint batch_size);
/* Whether it has neither failed nor been sent back. */
bool account_delete_goes_on(const struct target *target);
/* Adds to its reason that the group with its name stays, if `why` is not NULL. */
void account_delete_note_group(struct target *target, const char *why);
