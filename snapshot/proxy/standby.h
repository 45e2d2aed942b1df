/*
 * The standby: a proxy's parent, which starts another when that one is killed. The listening
 * sockets wait as an unread message on a socket pair, so no client is refused in between, and a
 * container that has the socket keeps it.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The hidden command by which the program starts itself as a standby. */
#define STANDBY_COMMAND "standby-run"
/* A proxy that exits with this status is replaced, as if it had been killed. */
#define STANDBY_REPLACE 75
#define STANDBY_LISTENERS 2

/* Runs this program with those arguments until it exits by itself. Only the first gets stdout. */
bool standby_run(const char *const *argv, GError **error);

/* For the proxy. The first leaves its listeners, and each later one finds them. */
bool standby_leave(const int listeners[STANDBY_LISTENERS], GError **error);
bool standby_find(int listeners[STANDBY_LISTENERS]);
