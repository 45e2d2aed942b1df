/* Where Docker's clients find their engine. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define ADDRESS_VARIABLE "DOCKER_HOST"
#define ADDRESS_DEFAULT "/var/run/docker.sock"
#define ADDRESS_SCHEME "unix://"
/* Beside a proxy's socket, a link with this suffix leads to the engine behind it. */
#define ADDRESS_BEHIND_SUFFIX ".engine"

/* The socket that a value of DOCKER_HOST names, past any run's proxy. NULL if it names none. */
char *address_socket(const char *host);
bool address_is_proxy(const char *host);
/*
 * The socket that a client with this environment would reach. NULL, with an error, if its engine
 * has no local one. The socket need not exist.
 */
char *address_find(char **environment, GError **error);

/* Whether the path is the same file to the engine. It is not if either runs in a container. */
bool address_shares_path(const char *engine, const char *path);
/* Whether both paths lead to one socket. */
bool address_is_same(const char *one, const char *other);

/* The engine behind Podman's keys. No socket has this path. */
#define ADDRESS_PODMAN "podman"

/* An object's key: its id or name, and unless its engine is the default one, "@" and that. */
char *address_key(const char *engine, const char *word);
/* Gives the word. *engine points into the key, or at a constant. */
char *address_split(const char *key, const char **engine);
