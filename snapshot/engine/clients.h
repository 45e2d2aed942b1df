/* Which processes are an engine's clients just now. */
#pragma once

#include "snapshot/host/process.h"

/* The inodes of the sockets that are connected to Docker's, as a set. Empty for Podman. */
GHashTable *clients_connections(const char *engine);

/*
 * Whether the process holds one of those. With `by_name`, it also counts if it is one of the
 * engine's programs. sweepsafe's own processes never do.
 */
bool clients_include(const char *engine, GHashTable *connections, const struct process *process,
		     bool by_name);
