/* Clears away what proxies leave on disk. */
#pragma once

#include "snapshot/store/store.h"

/* Deletes what the proxies of runs that are over have left, unless something refers to it. */
void litter_prune(struct store *store);
