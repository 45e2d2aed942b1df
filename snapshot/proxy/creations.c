#include "snapshot/proxy/creations.h"

#include "policy/base/clock.h"
#include "snapshot/engine/volumes.h"

#define PATIENCE_MS (10 * SECOND_MS)

static json_t *inspect(const struct creations *creations, enum sort sort, const char *name)
{
	g_autofree char *target = sort_target(sort, name);

	return api_get(creations->engine, target, clock_boot_ms() + PATIENCE_MS, NULL);
}

/* A name that looks made up would pass for an anonymous volume's, which is less well kept. */
static void volume_look(struct creations *creations, const char *name)
{
	g_autoptr(json_t) volume = g_ascii_isalnum(*name) && !sort_is_random_name(name)
					   ? inspect(creations, SORT_VOLUME, name)
					   : NULL;

	if (json_is_null(volume))
		g_ptr_array_add(creations->absent, g_strdup(name));
}

static void mounts_look(struct creations *creations, const json_t *host)
{
	const json_t *binds = api_member(host, "Binds"), *mounts = api_member(host, "Mounts");

	for (size_t i = 0; i < json_array_size(binds); i++) {
		const char *bind = json_string_value(json_array_get(binds, i));
		g_autofree char *source = bind ? g_strndup(bind, strcspn(bind, ":")) : NULL;

		if (source)
			volume_look(creations, source);
	}
	for (size_t i = 0; i < json_array_size(mounts); i++)
		if (g_str_equal(api_text(json_array_get(mounts, i), "Type"), "volume"))
			volume_look(creations, api_text(json_array_get(mounts, i), "Source"));
}

void creations_begin(struct creations *creations, enum sort sort, const json_t *request)
{
	const char *name = api_text(request, "Name");
	/* Podman's API may answer with the network that has the name already. */
	g_autoptr(json_t) network =
		sort == SORT_NETWORK && *name ? inspect(creations, SORT_NETWORK, name) : NULL;

	creations->absent = g_ptr_array_new_with_free_func(g_free);
	creations->namesake = network ? g_strdup(api_text(network, "Id")) : NULL;
	if (sort == SORT_VOLUME)
		volume_look(creations, name);
	if (sort == SORT_CONTAINER)
		mounts_look(creations, api_member(request, "HostConfig"));
}

static void volume_tell(const struct creations *creations, const char *name, creations_found *found,
			void *data)
{
	g_autoptr(json_t) volume = inspect(creations, SORT_VOLUME, name);
	g_autofree char *directory = volume_directory(creations->engine, volume);
	struct part stamp = { .kind = kind_named(sorts[SORT_VOLUME].name) };

	volume_stamp(directory, &stamp);
	if (json_is_object(volume))
		found(SORT_VOLUME, name, &stamp, data);
}

/* A volume that the request does not name, and takes from no other container, is new. */
static void nameless_volumes_tell(const struct creations *creations, const json_t *request,
				  const char *id, creations_found *found, void *data)
{
	g_autofree char *asked = json_dumps(request, JSON_COMPACT);
	g_autoptr(json_t) container = inspect(creations, SORT_CONTAINER, id);
	/* A request has several ways to say this, so the engine's reading counts. */
	const json_t *donors = api_member(api_member(container, "HostConfig"), "VolumesFrom");
	const json_t *mounts = json_array_size(donors) ? NULL : api_member(container, "Mounts");

	for (size_t i = 0; asked && i < json_array_size(mounts); i++) {
		const char *name = api_text(json_array_get(mounts, i), "Name");

		if (sort_is_random_name(name) && !strstr(asked, name))
			volume_tell(creations, name, found, data);
	}
}

void creations_find(const struct creations *creations, enum sort sort, const json_t *request,
		    const json_t *answer, creations_found *found, void *data)
{
	const char *word = api_text(answer, sorts[sort].key);

	if (*word && (sort == SORT_CONTAINER || (sort == SORT_NETWORK && creations->namesake &&
						 !g_str_equal(word, creations->namesake))))
		found(sort, word, &(struct part){ 0 }, data);
	/* The engine makes these before it finds out whether it can make the container. */
	for (guint i = 0; i < creations->absent->len && (answer || sort == SORT_CONTAINER); i++)
		volume_tell(creations, creations->absent->pdata[i], found, data);
	if (*word && sort == SORT_VOLUME && !*api_text(request, "Name"))
		volume_tell(creations, word, found, data);
	if (*word && sort == SORT_CONTAINER)
		nameless_volumes_tell(creations, request, word, found, data);
}

void creations_clear(struct creations *creations)
{
	g_clear_pointer(&creations->absent, g_ptr_array_unref);
	g_clear_pointer(&creations->namesake, g_free);
}
