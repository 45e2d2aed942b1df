/*
 * Edits a request for a container, or for a command in one, where it holds the proxy's own socket
 * or address, or the engine's socket. Nothing else is ever changed. No I/O.
 */
#pragma once

#include "snapshot/engine/sorts.h"

struct rewrite {
	const char *address; /* the job's DOCKER_HOST */
	const char *earlier; /* the one that it would have had without the proxy, or NULL */
	/* What to bind in place of that path, or NULL. `lasts` if the container is meant to. */
	const char *(*source_for)(const char *path, bool lasts, void *data);
	void *data;
};

/* True if it has changed the body. What has a shape that the engine would refuse stays as it is. */
bool rewrite_body(const struct rewrite *rewrite, json_t *body);
