/* Whether a file is the output of a run's own build. */
#pragma once

#include "sweep/lane/lane.h"

/* FAULT_UNATTRIBUTED, naming the check that failed, unless every file passes. */
bool verify_files(const struct lane *lane, char *const *paths, bool need_token, GError **error);
