/* The containers, networks and volumes of Docker and of root's Podman. */
#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "snapshot/engine/engines.h"
#include "snapshot/engine/podman.h"
#include "snapshot/engine/volumes.h"
#include "snapshot/host/place.h"
#include "snapshot/host/stamp.h"
#include "snapshot/kinds/stray.h"

#include <fcntl.h>

static enum sort sort_of(const struct stray *stray)
{
	return sort_named(kinds[stray->kind].name);
}

static bool podman_list(enum sort sort, GPtrArray *keys, GError **error)
{
	g_auto(GStrv) directories = podman_directories(sort);
	g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);

	for (char **directory = directories; *directory; directory++)
		if (!stray_list_directory(*directory, "", entries, error))
			return false;
	for (guint i = 0; i < entries->len; i++) {
		g_autofree char *word = podman_word(sort, entries->pdata[i]);

		if (word)
			g_ptr_array_add(keys, address_key(ADDRESS_PODMAN, word));
	}
	return true;
}

/* Docker's failure stays on record in `engines`, and Podman's objects are listed all the same. */
static bool objects_list(struct stray_view *stray_view, enum sort sort, GPtrArray *keys,
			 GError **error)
{
	if (stray_view->engines->docker)
		engines_list(stray_view->engines, sort, keys, NULL);
	return podman_list(sort, keys, error);
}

static STRAY_LIST(containers_list)
{
	return objects_list(stray_view, SORT_CONTAINER, keys, error);
}

static STRAY_LIST(networks_list)
{
	return objects_list(stray_view, SORT_NETWORK, keys, error);
}

static STRAY_LIST(volumes_list)
{
	return objects_list(stray_view, SORT_VOLUME, keys, error);
}

static void stray_name(struct stray *stray, const char *engine, const char *word, const char *name)
{
	g_autofree char *short_id = g_strndup(word, ENGINE_SHORT_ID_LENGTH);

	stray->label =
		g_str_equal(engine, ADDRESS_PODMAN) ? address_key(engine, name) : g_strdup(name);
	stray->aliases = g_strdupv((char *[]){ (char *)name, (char *)word,
					       sort_is_random_name(word) ? short_id : NULL, NULL });
}

static char *guard_find(enum sort sort, const json_t *object)
{
	const char *lasting = sort_why_lasting(object), *scope = api_text(object, "Scope");

	if (lasting)
		return g_strconcat(lasting, ", so it is meant to last", NULL);
	if (json_is_true(api_member(object, "IsInfra")))
		return g_strdup("goes only with its pod; use `podman pod rm`");
	return sort == SORT_NETWORK && *scope && !g_str_equal(scope, "local")
		       ? g_strdup("reaches other hosts, whose use of it is not known")
		       : NULL;
}

/* Its data is its second part. `directory` may be NULL. */
static void data_observe(struct stray *stray, const json_t *volume, const char *name,
			 const char *directory)
{
	struct part part = { .kind = kind_with(sort_is_random_name(name)
						       ? IS_VOLUME_DATA | IS_USER_DATA
						       : IS_VOLUME_DATA) };
	g_autofree char *data = NULL;

	if (!stray->guard)
		stray->guard = volume_weigh(volume, name, directory, &data);
	volume_stamp(data, &part);
	part.name = data;
	if (data)
		parts_put(stray->agent->parts, &part);
}

static bool docker_observe(struct engines *engines, struct stray *stray, const char *engine,
			   const char *word, GError **error)
{
	enum sort sort = sort_of(stray);
	g_autoptr(json_t) object = engines_inspect(engines, engine, sort, word, error);
	g_autofree char *directory = sort == SORT_VOLUME ? volume_directory(engine, object) : NULL;
	struct part part = { .kind = stray->kind };

	if (!json_is_object(object))
		return object;
	volume_stamp(directory, &part);
	stray_stamp(stray, stray->agent->id, part.id);
	stray_name(stray, engine, word, sort_name(object));
	stray->guard = guard_find(sort, object);
	stray->by_proxy = true;
	if (sort == SORT_VOLUME)
		data_observe(stray, object, word, directory);
	return true;
}

static bool podman_observe(struct engines *engines, struct stray *stray, const char *word,
			   GError **error)
{
	enum sort sort = sort_of(stray);
	g_autofree char *path = podman_path(sort, word);
	struct part part = { .kind = stray->kind };
	AUTO_FD int parent_fd = -1;

	if (path) {
		g_autofree char *parent = g_path_get_dirname(path);

		parent_fd = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
	}
	if (parent_fd < 0 || part_stamp_beneath(&part, parent_fd, place_name(path)) != ANSWER_YES)
		return true;

	g_autoptr(json_t) object = engines_inspect(engines, ADDRESS_PODMAN, sort, word, error);
	/* Buildah and CRI-O keep their containers in the same place. */
	if (!object || (sort == SORT_CONTAINER && json_is_null(object)))
		return object;
	stray_stamp(stray, stray->agent->id, part.id);
	stray_name(stray, ADDRESS_PODMAN, word, sort == SORT_CONTAINER ? sort_name(object) : word);
	stray->guard = guard_find(sort, object);
	if (sort == SORT_VOLUME) {
		g_autofree char *directory = realpath(path, NULL);

		data_observe(stray, object, word, directory);
	}
	stray->traced_at = g_steal_pointer(&path);
	return true;
}

static STRAY_OBSERVE(object_observe)
{
	g_auto(Engines) for_now = { .deadline_ms = stray_view->host_view->deadline_ms };
	struct engines *engines = stray_view->engines ? stray_view->engines : &for_now;
	const char *engine;
	g_autofree char *word = address_split(stray->key, &engine);

	return g_str_equal(engine, ADDRESS_PODMAN)
		       ? podman_observe(engines, stray, word, error)
		       : docker_observe(engines, stray, engine, word, error);
}

/* Who uses one is for the planner to say, since that takes the run's traces. */
const struct lister container_lister = { .list = containers_list,
					 .observe = object_observe,
					 .interdependent = true };
const struct lister network_lister = { .list = networks_list,
				       .observe = object_observe,
				       .interdependent = true };
const struct lister volume_lister = { .list = volumes_list, .observe = object_observe };
