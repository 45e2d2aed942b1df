#include "snapshot/engine/podman.h"

#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "probes/child.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define STORAGE_CONFIG "/etc/containers/storage.conf"
#define DEFAULT_STORAGE "/var/lib/containers/storage"
#define CONFIG_LIMIT_BYTES ((size_t)1 << 20)
/* A container may go between being listed and being inspected. */
#define TRIES 3

/* Netavark's and CNI's, in the order of their directories. */
static const char *const network_suffixes[] = { ".json", ".conflist" };

static char *storage_find(void)
{
	g_autoptr(GString) text = descriptor_read_at(AT_FDCWD, STORAGE_CONFIG, CONFIG_LIMIT_BYTES);
	g_autoptr(GRegex) line = g_regex_new("^\\s*graphroot\\s*=\\s*[\"'](/[^\"'\\n]*)",
					     G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	return text && g_regex_match(line, text->str, 0, &match) ? g_match_info_fetch(match, 1)
								 : g_strdup(DEFAULT_STORAGE);
}

char **podman_directories(enum sort sort)
{
	static const char *const drivers[] = { "overlay", "vfs", "btrfs", "zfs" };
	g_autoptr(GStrvBuilder) paths = g_strv_builder_new();

	if (geteuid() != 0 || !child_program_exists("podman"))
		return g_strv_builder_end(paths);

	g_autofree char *storage = storage_find();
	for (size_t i = 0; sort == SORT_CONTAINER && i < G_N_ELEMENTS(drivers); i++)
		g_ptr_array_add(paths, g_strdup_printf("%s/%s-containers", storage, drivers[i]));
	if (sort == SORT_NETWORK)
		g_strv_builder_add_many(paths, "/etc/containers/networks", "/etc/cni/net.d", NULL);
	if (sort == SORT_VOLUME)
		g_ptr_array_add(paths, g_strconcat(storage, "/volumes", NULL));
	return g_strv_builder_end(paths);
}

char *podman_word(enum sort sort, const char *entry)
{
	if (!g_ascii_isalnum(*entry) || strchr(entry, '@'))
		return NULL;
	for (size_t i = 0; sort == SORT_NETWORK && i < G_N_ELEMENTS(network_suffixes); i++)
		if (g_str_has_suffix(entry, network_suffixes[i]))
			return g_strndup(entry, strlen(entry) - strlen(network_suffixes[i]));
	return (sort == SORT_CONTAINER && sort_is_random_name(entry)) || sort == SORT_VOLUME
		       ? g_strdup(entry)
		       : NULL;
}

char *podman_path(enum sort sort, const char *word)
{
	g_auto(GStrv) directories = podman_directories(sort);
	bool is_file = sort == SORT_NETWORK;

	for (guint i = 0; directories[i]; i++) {
		const char *suffix =
			is_file && i < G_N_ELEMENTS(network_suffixes) ? network_suffixes[i] : "";
		g_autofree char *path = g_strconcat(directories[i], "/", word, suffix, NULL);

		if (g_file_test(path, is_file ? G_FILE_TEST_IS_REGULAR : G_FILE_TEST_IS_DIR))
			return g_steal_pointer(&path);
	}
	return NULL;
}

static bool index_read(const char *directory, const char *file, GPtrArray *names)
{
	g_autofree char *path = g_build_filename(directory, file, NULL);
	g_autoptr(GString) text = descriptor_read_at(AT_FDCWD, path, API_ANSWER_LIMIT_BYTES);

	if (!text)
		return errno == ENOENT;

	g_autoptr(json_t) rows = api_parse(text, JSON_DECODE_ANY);
	for (size_t i = 0; i < json_array_size(rows); i++)
		sort_names_add(names, json_array_get(rows, i));
	return rows;
}

GPtrArray *podman_names(void)
{
	g_auto(GStrv) directories = podman_directories(SORT_CONTAINER);
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

	for (char **directory = directories; *directory; directory++)
		if (!index_read(*directory, "containers.json", names) ||
		    !index_read(*directory, "volatile-containers.json", names))
			return NULL;
	return g_steal_pointer(&names);
}

static GString *ask(const char *const *argv, gint64 deadline_ms, GError **error)
{
	g_autoptr(GString) output = g_string_new(NULL);
	struct child child = { .argv = argv,
			       .deadline_ms = deadline_ms,
			       .output = output,
			       .output_limit_bytes = API_ANSWER_LIMIT_BYTES };

	if (child_run(&child, error))
		return g_steal_pointer(&output);
	fault_context(error, "podman %s", argv[1]);
	return NULL;
}

static json_t *containers_inspect(gint64 deadline_ms, GError **error)
{
	g_autoptr(GString) ids =
		ask((const char *[]){ "podman", "ps", "--all", "--quiet", "--no-trunc", NULL },
		    deadline_ms, error);

	if (!ids || !*g_strstrip(ids->str))
		return ids ? json_array() : NULL;

	g_autofree char *words = g_strconcat("podman\ncontainer\ninspect\n--\n", ids->str, NULL);
	g_auto(GStrv) argv = g_strsplit(words, "\n", -1);
	g_autoptr(GString) text = ask((const char *const *)argv, deadline_ms, error);
	g_autoptr(json_t) all = api_parse(text, 0);
	if (json_is_array(all))
		return g_steal_pointer(&all);
	if (text)
		fault(error, "podman container inspect gives no list");
	return NULL;
}

json_t *podman_containers(gint64 deadline_ms, GError **error)
{
	json_t *all = NULL;

	for (int tries = TRIES; !all && tries > 0; tries--)
		all = containers_inspect(deadline_ms, tries == 1 ? error : NULL);
	return all;
}

json_t *podman_rows(enum sort sort, gint64 deadline_ms, GError **error)
{
	g_autoptr(GString) text =
		ask((const char *[]){ "podman", sorts[sort].name, "ls", "--format=json", NULL },
		    deadline_ms, error);
	g_autoptr(json_t) rows = api_parse(text, JSON_DECODE_ANY);

	/* Podman 3 prints nothing, or null, for an empty list. */
	if (json_is_array(rows))
		return g_steal_pointer(&rows);
	if (text && (json_is_null(rows) || !*g_strstrip(text->str)))
		return json_array();
	if (text)
		fault(error, "podman %s ls gives no list", sorts[sort].name);
	return NULL;
}

bool podman_volume_create(const char *name, json_t *labels, gint64 deadline_ms, GError **error)
{
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();
	const char *label;
	json_t *value;

	g_strv_builder_add_many(words, "podman", "volume", "create", NULL);
	json_object_foreach(labels, label, value) g_ptr_array_add(
		words, g_strconcat("--label=", label, "=", json_string_value(value), NULL));
	g_strv_builder_add_many(words, "--", name, NULL);

	g_auto(GStrv) argv = g_strv_builder_end(words);
	g_autoptr(GString) said = ask((const char *const *)argv, deadline_ms, error);
	return said;
}

/* A create that was cut off leaves a directory, of which Podman's database knows nothing. */
static bool volume_check(const char *name, gint64 deadline_ms, GError **error)
{
	g_autoptr(GString) text = ask((const char *[]){ "podman", "volume", "ls", "--quiet", NULL },
				      deadline_ms, error);
	g_auto(GStrv) names = text ? g_strsplit(text->str, "\n", -1) : NULL;
	g_autofree char *path = podman_path(SORT_VOLUME, name);

	return names &&
	       (!path || g_strv_contains((const char *const *)names, name) ||
		fault(error, "Podman has no volume of this name; remove %s by hand", path));
}

bool podman_remove(enum sort sort, const char *word, gint64 deadline_ms, GError **error)
{
	if (sort == SORT_VOLUME && !volume_check(word, deadline_ms, error))
		return false;

	g_autofree char *path = podman_path(sort, word);

	/* Podman would take the name for the start of another's. */
	if (!path)
		return true;

	/* Before Podman 4, `rm` has no --time, and waits ten seconds for a TERM to work. */
	G_GNUC_UNUSED g_autoptr(GString) stopped =
		sort == SORT_CONTAINER
			? ask((const char *[]){ "podman", "stop", "--time=0", "--", word, NULL },
			      deadline_ms, NULL)
			: NULL;
	/* On a network or a volume, --force would take the containers that use it too. */
	g_autoptr(GString) removed =
		ask((const char *[]){ "podman", sorts[sort].name, "rm",
				      sort == SORT_CONTAINER ? "--force" : "--", word, NULL },
		    deadline_ms, error);
	g_autofree char *left = podman_path(sort, word);

	/* One that was run with --rm goes by itself once it is stopped. */
	if (!left)
		g_clear_error(error);
	return !left || (removed && fault(error, "%s is still there", left));
}
