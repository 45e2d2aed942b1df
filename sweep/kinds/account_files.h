/* Rewrites the account files, under the locks that shadow's tools take. */
#pragma once

#include "policy/verdict.h"
#include "snapshot/host/account_rows.h"

/* Holds the locks until it is freed. */
struct account_files *account_files_lock(gint64 deadline_ms, GError **error);
/*
 * The same in two steps, on a descriptor from account_lock_open(). The first is false at the
 * deadline. The second takes the descriptor if it gets the files, and is NO if a tool came between.
 */
bool account_files_await_turn(int fd, gint64 deadline_ms);
enum answer account_files_lock_in_turn(int *fd, struct account_files **files, GError **error);
/* For a check that must leave /etc as it is: waits for the same locks, but makes no lock file. */
struct account_files *account_files_await(gint64 deadline_ms, GError **error);

/*
 * Each replaces the edited files atomically, with their owners, modes and security labels. An
 * account that is in passwd is always whole: passwd is written last, or for a removal first.
 */
bool account_files_write(const struct account_files *files, GError **error);
bool account_files_write_removal(const struct account_files *files, GError **error);
/* For files that an earlier process replaced, and may not have lived to sync. */
bool account_files_sync(GError **error);

/* Whether some process holds one of shadow's locks just now. */
bool account_files_busy(void);
