/*
 * What an account has left at the top of /tmp, /var/tmp and /dev/shm. It is looked for once the
 * account's processes have ended, since any process that uses an entry counts as an outsider.
 */
#pragma once

#include "snapshot/kinds/observer.h"

/* Takes one out of those that were found, and notes why. */
void temp_files_spare(struct host_view *host_view, const struct subject *subject, GArray *found,
		      guint position, const char *why);

/* Whether a resolved path is where such a file would be. */
bool temp_files_include(const char *real);
