/* The runs that this process is part of. A run that is opened inside them keeps what they protect.
 */
#pragma once

#include "snapshot/store/runs.h"

/* `own`, which may be NULL, and the --protect lines of those runs. NULL if there are none. */
char **outer_runs_protect(struct store *store, char *const *own);
