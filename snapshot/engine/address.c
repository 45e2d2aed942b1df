#include "snapshot/engine/address.h"

#include "policy/base/clock.h"
#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "snapshot/engine/api.h"
#include "snapshot/engine/contexts.h"
#include "snapshot/host/place.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

#define PATIENCE_MS (10 * SECOND_MS)

static const char *path_of(const char *host)
{
	return g_str_has_prefix(host, ADDRESS_SCHEME "/") ? host + strlen(ADDRESS_SCHEME) : NULL;
}

static char *behind_find(const char *path)
{
	g_autofree char *link = path ? g_strconcat(path, ADDRESS_BEHIND_SUFFIX, NULL) : NULL;

	return link ? g_file_read_link(link, NULL) : NULL;
}

bool address_is_proxy(const char *host)
{
	g_autofree char *behind = behind_find(path_of(host));

	return behind;
}

char *address_socket(const char *host)
{
	g_autofree char *behind = behind_find(path_of(host));
	const char *path = behind ? behind : path_of(host);

	return g_strdup(path && address_is_same(path, ADDRESS_DEFAULT) ? ADDRESS_DEFAULT : path);
}

char *address_find(char **environment, GError **error)
{
	const char *host = context_variable(environment, ADDRESS_VARIABLE);
	g_autofree char *context = host ? NULL : context_chosen(environment);
	g_autofree char *chosen = context ? context_host(environment, context) : NULL;
	char *path = address_socket(host ? host : chosen ? chosen : ADDRESS_SCHEME ADDRESS_DEFAULT);

	if (!path)
		fault(error, host ? ADDRESS_VARIABLE " is no local socket"
				  : "a Docker context is in use, and is no local socket");
	return path;
}

bool address_shares_path(const char *engine, const char *path)
{
	struct ucred peer = { 0 };
	socklen_t size = sizeof peer;
	struct statx ours, its;
	AUTO_FD int fd = place_stat_target(AT_FDCWD, path, &ours)
				 ? api_connect(engine, clock_boot_ms() + PATIENCE_MS)
				 : -1;

	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return false;

	/* The pid is 0 outside our pid namespace. Only root may look into root's engine. */
	g_autofree char *seen = g_strdup_printf("/proc/%d/root%s", peer.pid, path);
	return place_stat_target(AT_FDCWD, seen, &its) ? place_is_same(&ours, &its)
						       : errno == EACCES;
}

bool address_is_same(const char *one, const char *other)
{
	struct statx first, second;

	return place_stat_target(AT_FDCWD, one, &first) && S_ISSOCK(first.stx_mode) &&
	       place_stat_target(AT_FDCWD, other, &second) && place_is_same(&first, &second);
}

char *address_key(const char *engine, const char *word)
{
	return g_str_equal(engine, ADDRESS_DEFAULT) ? g_strdup(word)
						    : g_strconcat(word, "@", engine, NULL);
}

char *address_split(const char *key, const char **engine)
{
	const char *end = strchrnul(key, '@');

	*engine = *end ? end + 1 : ADDRESS_DEFAULT;
	return g_strndup(key, (gsize)(end - key));
}
