/* An account that a child process runs as. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct identity {
	char *name;
	char *home;
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	int group_count;
} Identity;

/* Asks NSS, which a child must not do between fork and exec. Safe in any thread. */
struct identity *identity_find(const char *name, GError **error);
/* The caller's own account, or NULL if its uid has none. */
struct identity *identity_of_caller(void);
void identity_free(struct identity *identity);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Identity, identity_free)

/* Becomes the account for good. Async-signal-safe; false with errno set. */
bool identity_assume(const struct identity *identity);

/* Takes an environment, and gives it back with the account's HOME, USER and LOGNAME. */
char **identity_export(const struct identity *identity, char **environment);
