/*
 * The proxy: a process that stands between one run's job and Docker's engine. When the job is over
 * it leaves a link to the engine in place of its socket. It exits once it has no client, and no
 * running container has its socket. Its parent is a standby.
 */
#pragma once

#include "snapshot/store/runs.h"

/* The hidden command by which the program starts itself as a proxy. */
#define PROXY_COMMAND "proxy-run"

/* A request on the control socket is one of these bytes. The reply is one JSON value. */
enum proxy_request {
	PROXY_GREET = 'h',  /* true */
	PROXY_SETTLE = 's', /* true, once no create awaits its answer */
	PROXY_USES = 'u',   /* see record_uses() */
	PROXY_QUIT = 'q',   /* true */
};

/* Returns only if it cannot start. Once it listens, it writes an empty line to ready_fd. */
bool server_run(struct store *store, const struct run *run, const char *engine, int ready_fd,
		GError **error);
