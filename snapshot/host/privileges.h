/* Capabilities: named before anything is touched, and dropped where a command needs none. */
#pragma once

#include "policy/scope.h"

enum privileges {
	PRIVILEGES_READ,    /* reads files, whoever owns them */
	PRIVILEGES_OBSERVE, /* also looks into processes, and runs and ends probes */
	PRIVILEGES_WATCH,
	PRIVILEGES_REMOVE,
	PRIVILEGES_RENUMBER, /* the same, and what `restore --new-uid` adds */
};

/*
 * Drops all others, unless it would then be blind to processes that it can see now. A program that
 * root then starts, such as a probe or userdel, gets root's own from the kernel again.
 */
bool privileges_keep(enum privileges set, GError **error);

/* Fails, naming what is missing, unless agents of this scope can be removed. */
bool privileges_check_scope(const struct scope *scope, GError **error);
/* The same for detaching a mount. */
bool privileges_check_unmount(const char *target, GError **error);

/* Whether it lacks what it takes to look into every process. */
bool privileges_lack_ptrace(void);
