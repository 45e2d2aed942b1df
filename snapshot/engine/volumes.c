#include "snapshot/engine/volumes.h"

#include "policy/base/descriptor.h"
#include "snapshot/engine/address.h"
#include "snapshot/engine/podman.h"
#include "snapshot/host/place.h"
#include "snapshot/host/stamp.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define BY_HAND "; if it is a leak, remove it by hand"

char *volume_directory(const char *engine, const json_t *volume)
{
	const char *data = api_text(volume, "Mountpoint");
	g_autofree char *directory = g_path_get_dirname(data);

	return *data == '/' && g_str_equal(place_name(data), VOLUME_DATA_NAME) &&
			       g_str_equal(place_name(directory), api_text(volume, "Name")) &&
			       (g_str_equal(engine, ADDRESS_PODMAN) ||
				address_shares_path(engine, directory))
		       ? realpath(directory, NULL)
		       : NULL;
}

void volume_stamp(const char *directory, struct part *part)
{
	AUTO_FD int parent_fd = directory ? place_open_parent(directory) : -1;

	if (parent_fd >= 0)
		part_stamp(part, parent_fd, place_name(directory));
}

static enum answer holds_data(const char *data)
{
	g_autoptr(DIR) entries = opendir(data);

	for (const struct dirent *entry; entries && (errno = 0, entry = readdir(entries));)
		if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
			return ANSWER_YES;
	return errno == 0 || errno == ENOENT ? ANSWER_NO : ANSWER_UNKNOWN;
}

static bool is_plain_directory(const char *path)
{
	struct statx status;

	return place_stat(AT_FDCWD, path, &status) && S_ISDIR(status.stx_mode) &&
	       !place_is_mount(&status) && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0;
}

/* On a file system of their own, the quarantine would lie among the volumes, and pass for one. */
static bool can_move(const char *directory, const char *data)
{
	g_autofree char *above = g_path_get_dirname(directory);

	return is_plain_directory(data) && is_plain_directory(directory) &&
	       is_plain_directory(above);
}

char *volume_weigh(const json_t *volume, const char *name, const char *directory, char **data)
{
	const char *driver = api_text(volume, "Driver");
	const json_t *options = api_member(volume, "Options");
	g_autofree char *path =
		directory ? g_build_filename(directory, VOLUME_DATA_NAME, NULL) : NULL;

	if (*driver && !g_str_equal(driver, "local"))
		return g_strdup_printf(
			"belongs to the plugin %s, which alone knows its data" BY_HAND, driver);
	/* Its data went with the last container that used it. */
	if (path && g_str_equal(api_text(options, "type"), "tmpfs"))
		return NULL;
	if (json_object_size(options) > 0)
		return g_strdup("has driver options, so it cannot be quarantined" BY_HAND);

	enum answer holds = path ? holds_data(path) : ANSWER_UNKNOWN;
	if (holds == ANSWER_YES && can_move(directory, path))
		*data = g_steal_pointer(&path);
	if (*data || holds == ANSWER_NO || sort_is_random_name(name))
		return NULL;
	return g_strdup(holds == ANSWER_YES
				? "holds data that cannot be moved to the quarantine" BY_HAND
				: "may hold data, which only root on the engine's host can "
				  "quarantine" BY_HAND);
}

bool volume_create(const char *engine, const char *name, json_t *labels, gint64 deadline_ms,
		   GError **error)
{
	g_autoptr(json_t) request = json_pack("{ss sO*}", "Name", name, "Labels", labels);
	g_auto(ApiAnswer) answer = { 0 };

	if (g_str_equal(engine, ADDRESS_PODMAN))
		return podman_volume_create(name, labels, deadline_ms, error);
	return api_call(engine, "POST", "/volumes/create", request, deadline_ms, &answer, error) &&
	       (answer.status / 100 == 2 || api_refusal(&answer, error));
}
