/* Finds and reads configuration files, and refuses those that the wrong people could write. */
#pragma once

#include "policy/config.h"

#define CONFIG_DEFAULT_PATH "/etc/sweepsafe/sweepsafe.conf"
#define CONFIG_LIMIT_BYTES (1024 * 1024)

/* A main file as it was read. All zero where there is none. */
typedef struct config_file {
	char *path; /* absolute */
	char *text;
	gint64 owner_uid;
} ConfigFile;

void config_file_clear(struct config_file *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ConfigFile, config_file_clear)
struct config_file config_file_copy(const struct config_file *file);

/* Reads `path`, which must exist; or, given NULL, the default file, which need not. */
bool config_file_read(const char *path, struct config_file *file, GError **error);

/*
 * The file as it is now. The earlier text stands in for one that is gone, as a job's checkout may
 * be, or that has changed hands, since its commands run with the reader's privileges.
 */
bool config_file_reread(const struct config_file *earlier, struct config_file *now, GError **error);

/*
 * The main file, with the probes and protect lines of `guest` (which may be NULL) and of the
 * drop-ins. *digest, if asked for, changes whenever any of those texts does.
 */
struct config *config_assemble(const struct config_file *main_file, const struct config_file *guest,
			       char **digest, GError **error);
