#include "snapshot/kinds/inventory.h"

#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "snapshot/host/place.h"

#include <errno.h>
#include <fcntl.h>

struct agent *agent_new(const char *id)
{
	struct agent *agent = g_new0(struct agent, 1);

	agent->id = g_strdup(id);
	agent->parts = parts_new();
	agent->extras = parts_new();
	return agent;
}

void agent_free(struct agent *agent)
{
	g_free(agent->id);
	g_free(agent->user);
	g_array_unref(agent->parts);
	g_array_unref(agent->extras);
	g_free(agent->doubt);
	g_clear_pointer(&agent->rivals, g_ptr_array_unref);
	g_free(agent);
}

static void rivals_add(struct agent *agent, const struct scope *scope, const char *path)
{
	g_autofree char *directory = g_path_get_dirname(path);

	for (guint i = 0; i < scope->patterns->len; i++) {
		const struct pattern *pattern = scope->patterns->pdata[i];
		g_autofree char *id = g_strcmp0(pattern->directory, directory) == 0
					      ? scope_match(scope, pattern, place_name(path))
					      : NULL;

		if (!id || g_str_equal(id, agent->id))
			continue;
		if (!agent->rivals)
			agent->rivals = g_ptr_array_new_with_free_func(g_free);
		g_ptr_array_add(agent->rivals, g_steal_pointer(&id));
	}
}

bool inventory_open_directory(const char *directory, int *fd, GError **error)
{
	g_autofree char *real = NULL;

	*fd = -1;
	if (!place_resolve(directory, strlen(directory), &real, error))
		return false;
	if (!real)
		return true;
	*fd = open(real, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return *fd >= 0 || errno == ENOENT || fault_errno(error, "cannot read %s", directory);
}

GPtrArray *inventory_directories(const struct scope *scope)
{
	GPtrArray *directories = g_ptr_array_new();

	for (guint i = 0; i < scope->patterns->len; i++) {
		char *directory = ((struct pattern *)scope->patterns->pdata[i])->directory;

		if (directory &&
		    !g_ptr_array_find_with_equal_func(directories, directory, g_str_equal, NULL))
			g_ptr_array_add(directories, directory);
	}
	return directories;
}

static void kinds_observe(struct host_view *host_view, enum role role, struct agent *agent,
			  GArray *found)
{
	const struct subject subject = { .id = agent->id,
					 .user = agent->user,
					 .uid = parts_uid(agent->parts) };

	for (enum part_kind kind = 0; kind < PART_KIND_COUNT; kind++) {
		g_autoptr(GError) error = NULL;

		if (kinds[kind].role == role &&
		    !observe(host_view, kind, &subject, found, &error) && !agent->doubt)
			agent->doubt = g_strdup(error->message);
	}
}

struct agent *inventory_observe(struct host_view *host_view, const char *id, GError **error)
{
	const GPtrArray *patterns = host_view->scope->patterns;

	for (guint i = 0; i < patterns->len; i++) {
		const char *directory = ((struct pattern *)patterns->pdata[i])->directory;

		if (directory && !host_view_directory(host_view, directory, error))
			return NULL;
	}

	struct agent *agent = agent_new(id);
	agent->user = scope_user(host_view->scope, id);
	kinds_observe(host_view, ROLE_MAKES_AGENT, agent, agent->parts);
	for (guint i = 0; i < agent->parts->len; i++)
		rivals_add(agent, host_view->scope, PART_AT(agent->parts, i)->name);
	return agent;
}

bool inventory_look_up(struct host_view *host_view, const char *name, struct agent **agent,
		       GError **error)
{
	const struct pattern *user = scope_pattern(host_view->scope, IS_ACCOUNT);
	g_autofree char *by_user = user ? scope_match(host_view->scope, user, name) : NULL;
	const char *ids[] = { scope_allows_id(host_view->scope, name) ? name : NULL, by_user };

	*agent = NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(ids) && !*agent; i++) {
		if (ids[i] && !(*agent = inventory_observe(host_view, ids[i], error)))
			return false;
		if (*agent && (*agent)->parts->len == 0)
			g_clear_pointer(agent, agent_free);
	}
	return true;
}

void inventory_add_extras(struct host_view *host_view, struct agent *agent)
{
	kinds_observe(host_view, ROLE_GOES_ALONG, agent, agent->extras);
}

/* Takes the id, which may be NULL. */
static bool id_add(GHashTable *ids, char *id, GError **error)
{
	if (id)
		g_hash_table_add(ids, id);
	return g_hash_table_size(ids) <= INVENTORY_LIMIT_AGENTS ||
	       fault(error,
		     "the scope covers more than the limit of %d agents; narrow `id`, or remove "
		     "some with `reap --only ID` or `--only-from FILE`",
		     INVENTORY_LIMIT_AGENTS);
}

static bool directory_list(const struct scope *scope, const char *path, GHashTable *ids,
			   GError **error)
{
	int fd = -1;

	if (!inventory_open_directory(path, &fd, error))
		return false;
	if (fd < 0)
		return true;

	g_autoptr(DIR) directory = fdopendir(fd);
	for (const struct dirent *entry; directory && (errno = 0, entry = readdir(directory));) {
		char *id = NULL;

		scope_match_entry(scope, path, entry->d_name, &id);
		if (!id_add(ids, id, error))
			return false;
	}
	return errno == 0 || fault_errno(error, "cannot list %s", path);
}

static GHashTable *ids_list(const struct scope *scope, const struct accounts *accounts,
			    GError **error)
{
	g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GPtrArray) directories = inventory_directories(scope);
	const struct pattern *user = scope_pattern(scope, IS_ACCOUNT);

	for (guint i = 0; user && i < accounts->all->len; i++)
		if (!id_add(ids,
			    scope_match(scope, user,
					((struct account *)accounts->all->pdata[i])->name),
			    error))
			return NULL;
	for (guint i = 0; i < directories->len; i++)
		if (!directory_list(scope, directories->pdata[i], ids, error))
			return NULL;
	return g_steal_pointer(&ids);
}

static int agent_compare(const void *one, const void *other)
{
	return strcmp((*(struct agent *const *)one)->id, (*(struct agent *const *)other)->id);
}

GPtrArray *inventory_take(const struct scope *scope, struct accounts *accounts, GError **error)
{
	g_autoptr(GPtrArray) agents = g_ptr_array_new_with_free_func((GDestroyNotify)agent_free);
	g_autoptr(GHashTable) ids = ids_list(scope, accounts, error);
	g_autoptr(GList) all = ids ? g_hash_table_get_keys(ids) : NULL;
	g_auto(HostView) host_view = { .scope = scope, .accounts = accounts };

	for (const GList *id = all; id; id = id->next) {
		g_autoptr(Agent) agent = inventory_observe(&host_view, id->data, error);

		if (!agent)
			return NULL;
		/* An entry may have gone between being listed and being examined. */
		if (agent->parts->len > 0)
			g_ptr_array_add(agents, g_steal_pointer(&agent));
	}
	g_ptr_array_sort(agents, agent_compare);
	return ids ? g_steal_pointer(&agents) : NULL;
}

struct agent *inventory_find(const GPtrArray *inventory, const char *id)
{
	const struct agent *wanted = &(struct agent){ .id = (char *)id };
	struct agent **found = inventory->len ? bsearch(&wanted, inventory->pdata, inventory->len,
							sizeof(void *), agent_compare)
					      : NULL;

	return found ? *found : NULL;
}

GPtrArray *inventory_paths(const GArray *parts, const GArray *extras, GError **error)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

	for (guint i = 0; i < parts->len; i++) {
		const struct part *part = PART_AT(parts, i);
		char *real = NULL;

		if (!kind_is_path(part->kind))
			continue;
		if (!place_resolve_parent(part->name, &real, error))
			return NULL;
		if (real)
			g_ptr_array_add(paths, real);
	}
	for (guint i = 0; i < extras->len; i++)
		if (kind_is_path(PART_AT(extras, i)->kind))
			g_ptr_array_add(paths, g_strdup(PART_AT(extras, i)->name));
	return g_steal_pointer(&paths);
}
