#include "snapshot/engine/sorts.h"

#define ID_LENGTH 64
#define VOLUMES_DIRECTORY "/volumes/"
#define SHARING_PREFIX "container:"
/* Longer than any id, or any name that a file system could hold. */
#define LONGEST_WORD_BYTES 255

const struct sort_words sorts[SORT_COUNT] = {
	[SORT_CONTAINER] = { "container", "containers", "Id", "/containers/json?all=1" },
	[SORT_NETWORK] = { "network", "networks", "Id", "/networks" },
	[SORT_VOLUME] = { "volume", "volumes", "Name", "/volumes" },
};

enum sort sort_named(const char *name)
{
	enum sort sort = 0;

	while (sort < SORT_COUNT && !g_str_equal(sorts[sort].name, name))
		sort++;
	return sort;
}

json_t *sort_rows(enum sort sort, json_t *listing)
{
	json_t *rows = sort == SORT_VOLUME ? api_member(listing, "Volumes") : listing;

	/* Go writes an empty list as null. */
	return json_is_array(rows) || (sort == SORT_VOLUME && json_is_null(rows)) ? rows : NULL;
}

void sort_names_add(GPtrArray *names, const json_t *row)
{
	const json_t *all = api_member(row, "Names");

	for (size_t i = 0; i < json_array_size(all); i++) {
		const char *name = json_string_value(json_array_get(all, i));

		if (name)
			g_ptr_array_add(names, g_strdup(name + (*name == '/')));
	}
}

char *sort_target(enum sort sort, const char *word)
{
	return api_target(sorts[sort].collection, word, sort == SORT_CONTAINER ? "/json" : "");
}

const char *sort_name(const json_t *object)
{
	const char *name = api_text(object, "Name");

	return name + (*name == '/');
}

const char *sort_why_lasting(const json_t *object)
{
	const json_t *config = api_member(object, "Config");
	const char *policy =
		api_text(api_member(api_member(object, "HostConfig"), "RestartPolicy"), "Name");

	if (json_object_get(api_member(config ? config : object, "Labels"), ENGINE_KEEP_LABEL))
		return "has the label " ENGINE_KEEP_LABEL;
	if (g_str_equal(policy, "always"))
		return "has the restart policy always";
	return g_str_equal(policy, "unless-stopped") ? "has the restart policy unless-stopped"
						     : NULL;
}

bool sort_is_random_name(const char *name)
{
	return strlen(name) == ID_LENGTH && strspn(name, "0123456789abcdef") == ID_LENGTH;
}

/* Spellings such as "/name", "name:ro" and "name/alias" all begin with the name. */
static char *mention_new(enum sort sort, const char *word)
{
	word += *word == '/';

	int length = (int)MIN(strcspn(word, ":/"), LONGEST_WORD_BYTES);
	return length ? g_strdup_printf("%s:%.*s", sorts[sort].name, length, word) : NULL;
}

void mentions_add(GPtrArray *mentions, enum sort sort, const char *word)
{
	char *mention = word ? mention_new(sort, word) : NULL;

	if (mention)
		g_ptr_array_add(mentions, mention);
}

static void words_add(GPtrArray *mentions, enum sort sort, const json_t *words)
{
	for (size_t i = 0; i < json_array_size(words); i++) {
		const char *word = json_string_value(json_array_get(words, i));

		if (word && (sort != SORT_VOLUME || *word != '/'))
			mentions_add(mentions, sort, word);
	}
}

/* A volume can also be bound by the path at which the engine keeps it. */
static void path_add(GPtrArray *mentions, const char *path)
{
	for (; (path = strstr(path, VOLUMES_DIRECTORY)); path++)
		mentions_add(mentions, SORT_VOLUME, path + strlen(VOLUMES_DIRECTORY));
}

static void mounts_add(GPtrArray *mentions, const json_t *mounts, const char *member)
{
	for (size_t i = 0; i < json_array_size(mounts); i++) {
		const json_t *mount = json_array_get(mounts, i);

		if (g_str_equal(api_text(mount, "Type"), "volume"))
			mentions_add(mentions, SORT_VOLUME, api_text(mount, member));
		else
			path_add(mentions, api_text(mount, "Source"));
	}
}

static void endpoints_add(GPtrArray *mentions, json_t *endpoints)
{
	const char *network;
	json_t *endpoint;

	json_object_foreach(endpoints, network, endpoint)
	{
		mentions_add(mentions, SORT_NETWORK, network);
		mentions_add(mentions, SORT_NETWORK, api_text(endpoint, "NetworkID"));
		words_add(mentions, SORT_CONTAINER, api_member(endpoint, "Links"));
	}
}

void mentions_of_container(GPtrArray *mentions, const json_t *container)
{
	static const char *const modes[] = { "NetworkMode", "PidMode",	  "IpcMode",
					     "UTSMode",	    "UsernsMode", "Cgroup" };
	const json_t *host = api_member(container, "HostConfig");

	for (size_t i = 0; i < G_N_ELEMENTS(modes); i++) {
		const char *mode = api_text(host, modes[i]);

		if (g_str_has_prefix(mode, SHARING_PREFIX))
			mentions_add(mentions, SORT_CONTAINER, mode + strlen(SHARING_PREFIX));
		else if (i == 0)
			mentions_add(mentions, SORT_NETWORK, mode);
	}
	words_add(mentions, SORT_CONTAINER, api_member(host, "VolumesFrom"));
	words_add(mentions, SORT_CONTAINER, api_member(host, "Links"));
	words_add(mentions, SORT_CONTAINER, api_member(container, "Dependencies"));
	words_add(mentions, SORT_VOLUME, api_member(host, "Binds"));
	mounts_add(mentions, api_member(host, "Mounts"), "Source");
	mounts_add(mentions, api_member(container, "Mounts"), "Name");
	endpoints_add(mentions,
		      api_member(api_member(container, "NetworkingConfig"), "EndpointsConfig"));
	endpoints_add(mentions, api_member(api_member(container, "NetworkSettings"), "Networks"));
}

void mentions_of_network(GPtrArray *mentions, const json_t *network)
{
	mentions_add(mentions, SORT_NETWORK,
		     api_text(api_member(network, "ConfigFrom"), "Network"));
}

void mentions_of_object(GPtrArray *mentions, enum sort sort, const char *id, const char *name)
{
	mentions_add(mentions, sort, name);
	for (size_t length = MIN(strlen(id), ID_LENGTH); length > 0; length--) {
		g_autofree char *start = g_strndup(id, length);

		mentions_add(mentions, sort, start);
	}
}
