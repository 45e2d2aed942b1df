/* Who needs a container, a network or a volume that the run has made. */
#pragma once

#include "snapshot/kinds/stray.h"
#include "sweep/plan/engine_peers.h"
#include "sweep/plan/sparing.h"

/* It borrows all but `peers` and `lasting`. */
struct engine_use {
	const struct occasion *occasion;
	const struct stray_sight *look;
	const struct sparing *sparing;
	bool records; /* false for an audit */
	struct engine_peers peers;
	GHashTable *lasting; /* the ids of the strays that were found protected */
};

/*
 * Why it stays for good, or NULL: it replaces an older container, or something that is protected or
 * meant to last uses it, or once did.
 */
char *engine_use_guard(struct engine_use *use, const struct stray *stray);

/* Whether anything that stays, or another live run, uses it. It sets *why unless the answer is NO.
 */
enum answer engine_use_find(struct engine_use *use, const struct stray *stray, char **why);
