/*
 * A proxy's places on disk. What may be needed after the proxy has gone becomes a link to the
 * engine's own socket, and stays for as long as anything refers to it.
 */
#pragma once

#include "snapshot/store/runs.h"

#define PATHS_SOCKET_PREFIX "docker-"
#define PATHS_HANDOUT_PREFIX "handout-"

typedef struct proxy_paths {
	char *engine;  /* the engine's socket */
	char *socket;  /* the proxy's */
	char *address; /* the same, as the job gets it in DOCKER_HOST */
	char *handout; /* see handout.h */
	char *behind;  /* see ADDRESS_BEHIND_SUFFIX */
	char *control; /* through the store's descriptor, since an address is short */
	/*
	 * What a container binds. The engine follows this link at each start, and it leads to the
	 * proxy only while the proxy passes a start on. So no later start can find it dangling.
	 */
	char *bound;
} ProxyPaths;

const char *paths_socket_directory(const struct store *store);

/* `engine` may be NULL for a caller that only reads the paths. */
void paths_init(struct proxy_paths *paths, const struct store *store, const char *run,
		const char *engine);
void paths_clear(struct proxy_paths *paths);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ProxyPaths, paths_clear)

/* A listening socket that only its owner may reach, or -1. It makes the directory. */
int paths_listen(const char *path, GError **error);
/* Makes `path` a link to `target` in one step. */
bool paths_point(const char *path, const char *target);

/* Whether a container, or with `running` a running one, binds the path. */
enum answer paths_is_bound(const char *engine, const char *path, bool running);
