/*
 * One account's rows in the account files: saved, put back, or cleared after a userdel that was
 * cut off. Each edit can be repeated, which shadow's tools cannot do from a half-made account.
 *
 * The saved form has a line for each row, "FILE ROW", and "FILE:FIELD GROUP" for each list of
 * members or administrators that named it.
 */
#pragma once

#include "sweep/remove/account_files.h"

char *rows_save(const struct account_files *files, const char *user);

/* Fails if its name, uid or group is now somebody else's. */
bool rows_check_free(const struct account_files *files, const char *saved, GError **error);

/* Whether the account that now has its name shows that it was made at another time or place. */
bool rows_are_anothers(const struct account_files *files, const char *saved);

/* Adds those that are missing. What cannot come back is described in `lost`. */
void rows_put_back(struct account_files *files, const char *saved, GPtrArray *lost);

/* Removes what is left of an account that is not in passwd. Does nothing if it is. */
void rows_clear(struct account_files *files, const char *saved);

/* The account's name, or NULL if the saved form is damaged. */
char *rows_user(const char *saved);
