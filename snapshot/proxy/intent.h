/*
 * Which engine a client means. DOCKER_HOST beats a context, so a client that has chosen one since
 * its job got the variable arrives at the proxy all the same.
 */
#pragma once

#include "snapshot/proxy/paths.h"

#include <sys/types.h>

/* Fails, with words for the client, if it may mean another engine than the proxy's. */
bool intent_check(const struct proxy_paths *paths, pid_t pid, GError **error);
