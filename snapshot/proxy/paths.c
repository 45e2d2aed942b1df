#include "snapshot/proxy/paths.h"

#include "policy/base/clock.h"
#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "snapshot/engine/address.h"
#include "snapshot/engine/sorts.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* Root's state directory is closed to a job that runs as somebody else. */
#define PUBLIC_DIRECTORY "/run/sweepsafe-proxy"
#define PATIENCE_MS (5 * SECOND_MS)

const char *paths_socket_directory(const struct store *store)
{
	return geteuid() == 0 ? PUBLIC_DIRECTORY : store_directory(store);
}

void paths_init(struct proxy_paths *paths, const struct store *store, const char *run,
		const char *engine)
{
	g_autofree char *by_descriptor = descriptor_path(store_directory_fd(store));

	paths->engine = g_strdup(engine);
	paths->socket =
		g_strconcat(paths_socket_directory(store), "/" PATHS_SOCKET_PREFIX, run, NULL);
	paths->address = g_strconcat(ADDRESS_SCHEME, paths->socket, NULL);
	paths->handout = g_strconcat(store_directory(store), "/" PATHS_HANDOUT_PREFIX, run, NULL);
	paths->behind = g_strconcat(paths->socket, ADDRESS_BEHIND_SUFFIX, NULL);
	paths->control = g_strconcat(by_descriptor, "/proxy-", run, NULL);
	paths->bound = g_strconcat(store_directory(store), "/" ENGINE_LINK_PREFIX, run, NULL);
}

void paths_clear(struct proxy_paths *paths)
{
	g_free(paths->engine);
	g_free(paths->socket);
	g_free(paths->address);
	g_free(paths->handout);
	g_free(paths->behind);
	g_free(paths->control);
	g_free(paths->bound);
}

int paths_listen(const char *path, GError **error)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	g_autofree char *directory = g_path_get_dirname(path);

	umask(022);
	mkdir(directory, 0755);
	umask(077);
	if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
		errno = ENAMETOOLONG;
	else if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
		 listen(fd, SOMAXCONN) == 0)
		return g_steal_fd(&fd);
	fault_errno(error, "cannot listen at %s", path);
	return -1;
}

bool paths_point(const char *path, const char *target)
{
	g_autofree char *draft = g_strconcat(path, ".new", NULL);

	unlink(draft);
	return symlink(target, draft) == 0 && rename(draft, path) == 0;
}

enum answer paths_is_bound(const char *engine, const char *path, bool running)
{
	g_autoptr(json_t) rows =
		api_get(engine, running ? "/containers/json" : sorts[SORT_CONTAINER].listing,
			clock_boot_ms() + PATIENCE_MS, NULL);

	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *mounts = api_member(json_array_get(rows, i), "Mounts");

		for (size_t j = 0; j < json_array_size(mounts); j++)
			if (g_str_equal(api_text(json_array_get(mounts, j), "Source"), path))
				return ANSWER_YES;
	}
	return json_is_array(rows) ? ANSWER_NO : ANSWER_UNKNOWN;
}
