/*
 * What follows from giving a job the proxy's address in DOCKER_HOST. Clients save that address:
 * buildx with its builders and its choice among them, and Docker with a new context. A file in the
 * state directory says what the address replaced, and where clients keep their files.
 */
#pragma once

#include "snapshot/proxy/paths.h"

/* Fails if the variable would change what a client with this environment does, or has saved. */
bool handout_check(char **environment, GError **error);

/* Before a job with this environment gets the address. */
bool handout_begin(const struct proxy_paths *paths, char **environment, GError **error);
/* Whether one has. *earlier, unless `earlier` is NULL, gets its DOCKER_HOST before that, if any. */
bool handout_find(const struct proxy_paths *paths, char **earlier);
/* For a client that may keep its files elsewhere. */
void handout_note_client(const struct proxy_paths *paths, char **environment);

/* Wherever a client has saved the address, writes the one that it would have saved otherwise. */
void handout_mend(const struct proxy_paths *paths);
