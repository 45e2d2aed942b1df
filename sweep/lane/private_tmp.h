/* Covers /tmp with a lane's own, for one process and its descendants. */
#pragma once

#include "sweep/lane/lane.h"

/*
 * The paths below /tmp that are to stay visible: those asked for, which must exist, the working
 * directory and $SSH_AUTH_SOCK. None lies within another.
 */
char **private_tmp_shares(char *const *asked, GError **error);

/* After a failure the process must not go on to run the command. */
bool private_tmp_enter(const struct lane *lane, GError **error);
