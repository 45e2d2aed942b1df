/* The six files that describe accounts, as lines, under the lock that shadow's tools take. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* In the order in which they are written: an account that is in passwd is then whole. */
enum account_file {
	FILE_GROUP,
	FILE_GSHADOW,
	FILE_SHADOW,
	FILE_SUBUID,
	FILE_SUBGID,
	FILE_PASSWD,
	ACCOUNT_FILE_COUNT,
};

typedef struct account_files {
	GPtrArray *lines[ACCOUNT_FILE_COUNT]; /* NULL for a file that this host does not have */
	bool edited[ACCOUNT_FILE_COUNT];
	int lock_fd;
} AccountFiles;

/* Its name in /etc. */
const char *account_file_name(enum account_file file);

/* For reading only. */
struct account_files *account_files_read(GError **error);
/* Holds the lock until it is freed. */
struct account_files *account_files_lock(gint64 deadline_ms, GError **error);
/* Replaces each edited file atomically, with its owner, mode and security label. */
bool account_files_write(const struct account_files *files, GError **error);
void account_files_free(struct account_files *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AccountFiles, account_files_free)

/* Whether some process holds one of shadow's locks just now. */
bool account_files_busy(void);
