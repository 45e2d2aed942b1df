/* The probes, protect lines and policy of the moment: read again just before they count. */
#pragma once

#include "policy/config_file.h"

typedef struct moment {
	struct config_file main_file;
	struct config_file guest; /* empty unless it is another file */
	struct config *config;
	char *digest;
} Moment;

/* `guest` lends its probes and protect lines, and may be NULL. */
struct moment *moment_new(const struct config_file *main_file, const struct config_file *guest,
			  GError **error);
/* The defaults alone, without even the drop-ins. */
struct moment *moment_new_bare(void);
void moment_free(struct moment *moment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Moment, moment_free)

/* After an error the configuration is the earlier one, and must not justify a removal. */
bool moment_refresh(struct moment *moment, bool *changed, GError **error);

/* Fails where nothing could tell a tenant from a leak, and nobody has said that none exist. */
bool moment_check_probes(const struct moment *moment, GError **error);
/* Fails where there is no configuration, or it covers nothing. */
bool moment_check_scope(const struct moment *moment, GError **error);
