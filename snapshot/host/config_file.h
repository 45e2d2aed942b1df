/* Finds and reads configuration files, and refuses those that the wrong people could write. */
#pragma once

#include "policy/config.h"

#define CONFIG_DEFAULT_PATH "/etc/sweepsafe/sweepsafe.conf"
#define CONFIG_LIMIT_BYTES (1024 * 1024)

/* Reads `path`, which must exist; or, given NULL, the default file, which need not. */
bool config_file_read(const char *path, struct config_file *file, GError **error);

/*
 * The file as it is now. The earlier text stands in for one that is gone, as a job's checkout may
 * be; that is empty, as in mid-rewrite; or that has changed hands, since its commands run with the
 * reader's privileges.
 */
bool config_file_reread(const struct config_file *earlier, struct config_file *now, GError **error);

/* Whether it is blank, or only the beginning of its earlier text, which may be NULL. */
bool config_file_is_cut(const struct config_file *file, const char *earlier);

/* An empty array of struct config_file, which owns them. */
GArray *config_files_new(void);
#define CONFIG_FILE_AT(files, i) (&g_array_index(files, struct config_file, i))
bool config_files_add_drop_ins(GArray *files, GError **error);
