/* Takes any number of accounts out of the account files in memory, in one pass over each file. */
#pragma once

#include "snapshot/host/account_rows.h"

#define GROUP_IS_ANOTHERS "it is the primary group of another account"

typedef struct row_deletion {
	char *user;
	char *gid; /* of its own group; NULL if it has none */
	gint64 uid;
	const char
		*group_stays; /* why the group with its name does, or NULL. May be set beforehand */

	/* What row_deletions_apply() took away. */
	bool lost_row[ACCOUNT_FILE_COUNT];
	GPtrArray *left_groups[ACCOUNT_FILE_COUNT]; /* by name, in group and gshadow; or NULL */
	guint turn;
	void *data; /* the caller's */
} RowDeletion;

/* From passwd if the account is there, or else from its saved rows. NULL if those are damaged. */
struct row_deletion *row_deletion_new(const struct account_files *files, const char *saved);
void row_deletion_free(struct row_deletion *row_deletion);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowDeletion, row_deletion_free)

/*
 * Leaves the files, and their backups, as one userdel after another would. An account's own group
 * goes unless somebody who stays uses it, whatever the order and whatever USERGROUPS_ENAB says.
 */
void row_deletions_apply(struct account_files *files, const GPtrArray *row_deletions);
