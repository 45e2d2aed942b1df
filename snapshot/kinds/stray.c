#include "snapshot/kinds/stray.h"

#include "policy/base/clock.h"
#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "snapshot/host/loops.h"
#include "snapshot/host/place.h"

#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

/* Files are dated by a clock that moves only at a tick. */
#define TICK_MS 10

const struct lister *const listers[PART_KIND_COUNT] = {
#define KIND(...)
#define STRAY(id, name, noun, phase, disposal, traits, lister, remover) [PART_##id] = &(lister),
#include "policy/kinds.def"
};

GPtrArray *strays_list(struct stray_sight *look, enum part_kind kind, GError **error)
{
	g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);

	return listers[kind]->list(look, keys, error) &&
			       (keys->len <= STRAY_LIMIT ||
				fault(error, "there are more than the limit of %d", STRAY_LIMIT))
		       ? g_steal_pointer(&keys)
		       : NULL;
}

struct stray *stray_observe(struct stray_sight *look, enum part_kind kind, const char *key)
{
	struct stray *stray = g_new0(struct stray, 1);
	g_autofree char *id = stray_id(kind, key);
	g_autoptr(GError) error = NULL;

	stray->agent = agent_new(id);
	stray->kind = kind;
	stray->key = strchr(stray->agent->id, ':') + 1;
	if (!listers[kind]->observe(look, stray, &error))
		stray->agent->doubt = g_strdup(error->message);
	return stray;
}

void stray_free(struct stray *stray)
{
	g_clear_pointer(&stray->agent, agent_free);
	g_free(stray->label);
	g_strfreev(stray->aliases);
	g_free(stray->rests_on);
	g_free(stray->guard);
	g_free(stray->traced_at);
	g_free(stray);
}

struct agent *stray_or_agent_observe(struct sight *sight, const char *id, GError **error)
{
	enum part_kind kind = stray_kind_of(id);

	if (!scope_is_empty(sight->scope) || kind == PART_KIND_COUNT || !listers[kind])
		return inventory_observe(sight, id, error);

	g_autoptr(Stray) stray =
		stray_observe(&(struct stray_sight){ .sight = sight }, kind, strchr(id, ':') + 1);
	return g_steal_pointer(&stray->agent);
}

const GArray *sight_mounts(struct sight *sight, GError **error)
{
	GArray *mounts = g_datalist_get_data(&sight->memory, "mounts");

	if (!mounts && (mounts = mounts_read(getpid(), error)))
		g_datalist_set_data_full(&sight->memory, "mounts", mounts,
					 (GDestroyNotify)g_array_unref);
	return mounts;
}

struct sockets *sight_sockets(struct sight *sight)
{
	if (!g_datalist_get_data(&sight->memory, "sockets"))
		g_datalist_set_data_full(&sight->memory, "sockets", sockets_new(),
					 (GDestroyNotify)sockets_free);
	return g_datalist_get_data(&sight->memory, "sockets");
}

struct census *sight_census(struct sight *sight)
{
	if (!g_datalist_get_data(&sight->memory, "census"))
		g_datalist_set_data_full(&sight->memory, "census", census_new(),
					 (GDestroyNotify)census_free);
	return g_datalist_get_data(&sight->memory, "census");
}

bool sight_name_is_agents(const struct sight *sight, const char *name)
{
	const struct pattern *user = scope_pattern(sight->scope, IS_ACCOUNT);
	g_autofree char *id = user ? scope_match(sight->scope, user, name) : NULL;

	return id;
}

const char *sight_agent_with_uid(struct sight *sight, uid_t uid)
{
	GHashTable *names = g_datalist_get_data(&sight->memory, "agents' uids");

	if (!names) {
		names = g_hash_table_new(NULL, NULL);
		g_datalist_set_data_full(&sight->memory, "agents' uids", names,
					 (GDestroyNotify)g_hash_table_unref);
		for (guint i = 0; sight->accounts && i < sight->accounts->all->len; i++) {
			const struct account *account = sight->accounts->all->pdata[i];

			if (account->uid > 0 && sight_name_is_agents(sight, account->name))
				g_hash_table_insert(names, GUINT_TO_POINTER(account->uid),
						    (char *)account->name);
		}
	}
	return g_hash_table_lookup(names, GUINT_TO_POINTER(uid));
}

void stray_stamp(struct stray *stray, const char *name, gint64 inode, gint64 born_ns)
{
	parts_put(stray->agent->parts, &(struct part){ .kind = stray->kind,
						       .name = (char *)name,
						       .inode = inode,
						       .born_ns = born_ns });
}

bool stray_is_going(const struct stray_sight *look, const char *kind, const char *key)
{
	g_autofree char *id = g_strconcat(kind, ":", key, NULL);

	return look->going && g_hash_table_contains(look->going, id);
}

bool stray_pid_is_going(const struct stray_sight *look, pid_t pid)
{
	g_autofree char *key = g_strdup_printf("%d", pid);

	return stray_is_going(look, "process", key);
}

bool stray_mount_is_going(const struct stray_sight *look, const char *target)
{
	g_autofree char *path = g_strdup(target);

	for (char *slash; (slash = strrchr(path, '/')); *slash = '\0')
		if (stray_is_going(look, "mount", path))
			return true;
	return false;
}

static bool dependent_is_going(const char *name, bool is_loop, const void *look)
{
	g_autofree char *key = is_loop ? loop_key(name) : NULL;

	return is_loop ? stray_is_going(look, "loop", key) : stray_mount_is_going(look, name);
}

/* In a dry run they are still bound. */
static GHashTable *insider_sockets_find(const struct stray_sight *look)
{
	GHashTable *files = g_hash_table_new(NULL, NULL);
	g_autoptr(GList) pids = g_hash_table_get_keys(look->insiders);

	for (const GList *pid = pids; pid; pid = pid->next)
		sockets_add_files(sight_sockets(look->sight), GPOINTER_TO_INT(pid->data), files);
	return files;
}

enum answer stray_path_in_use(struct stray_sight *look, const char *real, bool is_mount, char **why)
{
	GData **memory = &look->sight->memory;

	if (!g_datalist_get_data(memory, "insiders' sockets"))
		g_datalist_set_data_full(memory, "insiders' sockets", insider_sockets_find(look),
					 (GDestroyNotify)g_hash_table_unref);

	const struct usage_question question = { .real = real,
						 .insider_sockets = g_datalist_get_data(
							 memory, "insiders' sockets"),
						 .insiders = look->insiders,
						 .insider_uid = (uid_t)-1,
						 .deadline_ms = look->sight->deadline_ms,
						 .is_going = dependent_is_going,
						 .data = look };
	g_autoptr(GError) error = NULL;
	const GArray *mounts = sight_mounts(look->sight, &error);

	if (!mounts || (!look->usage && !(look->usage = usage_survey(&error)))) {
		*why = g_strdup(error->message);
		return ANSWER_UNKNOWN;
	}
	for (guint i = 0; i < mounts->len; i++) {
		const char *target = MOUNT_AT(mounts, i)->target;

		if (place_is_within(target, real) && !is_mount &&
		    !stray_mount_is_going(look, target)) {
			*why = g_strdup_printf("the mount at %s stays (--strays mount)", target);
			return ANSWER_YES;
		}
	}

	enum answer used = usage_find(look->usage, &question, why);
	pid_t hidden = used == ANSWER_NO ? usage_hidden_outsider(look->usage, look->insiders) : 0;
	if (hidden)
		*why = g_strdup_printf(
			"process %d may be using it; looking into that needs CAP_SYS_PTRACE",
			hidden);
	return hidden ? ANSWER_UNKNOWN : used;
}

static bool is_part(const struct scope *scope, const char *real)
{
	for (guint i = 0; i < scope->patterns->len; i++) {
		const struct pattern *pattern = scope->patterns->pdata[i];
		g_autofree char *resolved = NULL;

		if (!pattern->directory ||
		    !place_resolve(pattern->directory, strlen(pattern->directory), &resolved,
				   NULL) ||
		    !resolved || g_str_equal(real, resolved) || !place_is_within(real, resolved))
			continue;

		const char *rest = real + strlen(resolved) + 1;
		g_autofree char *entry = g_strndup(rest, strcspn(rest, "/"));
		g_autofree char *id = scope_match(scope, pattern, entry);
		if (id)
			return true;
	}
	return false;
}

bool stray_path_is_agents(const struct stray_sight *look, const char *real)
{
	const struct scope *scope = look->sight->scope;

	for (guint i = 0; i < scope->extras->len; i++) {
		g_autofree char *glob = scope_glob(scope->extras->pdata[i]);

		if (fnmatch(glob, real, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
			return true;
	}
	return is_part(scope, real);
}

gint64 stray_unseen_since_ns(const struct stray_sight *look, const char *name)
{
	g_autofree char *path = g_strdup(name);

	for (char *end = path + strlen(path); look->accounted && end; end = strrchr(path, '/')) {
		*end = '\0';

		const gint64 *later_ns = g_hash_table_lookup(look->accounted, path);
		if (later_ns)
			return MAX(*later_ns, look->seen_wall_ns);
	}
	return look->seen_wall_ns;
}

bool stray_date_is_old(const struct stray_sight *look, gint64 wall_ns)
{
	return wall_ns / NS_PER_MS < look->since_wall_ms - TICK_MS;
}

bool stray_list_directory(const char *directory, const char *prefix, GPtrArray *keys,
			  GError **error)
{
	g_autoptr(DIR) entries = opendir(directory);

	for (const struct dirent *entry;
	     entries && (errno = 0, keys->len <= STRAY_LIMIT) && (entry = readdir(entries));)
		if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
			g_ptr_array_add(keys, g_strconcat(prefix, entry->d_name, NULL));
	return errno == 0 || errno == ENOENT || fault_errno(error, "cannot list %s", directory);
}
