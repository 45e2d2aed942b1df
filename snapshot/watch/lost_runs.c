#include "snapshot/watch/lost_runs.h"

#include "policy/base/fault.h"
#include "snapshot/store/manifests.h"
#include "snapshot/watch/link.h"

bool lost_runs_insure(const struct store *store, const struct run *run, GError **error)
{
	const struct manifest manifest = { .kind = MANIFEST_RUN,
					   .key = run->id,
					   .boot_id = run->boot_id,
					   .uptime_ms = run->started_ms - store_boot_ms(store),
					   .span_ms = run->ttl_ms,
					   .pid_space = run->pid_space,
					   .owner = run->owner,
					   .name = run->name };

	return manifests_write(store, &manifest, error);
}

static struct run *run_of_manifest(const struct store *store, const struct manifest *manifest)
{
	const struct run run = { .serial = LOST_RUN_SERIAL,
				 .id = g_strdup(manifest->key),
				 .name = g_strdup(manifest->name),
				 .state = RUN_OPEN,
				 .boot_id = g_strdup(manifest->boot_id),
				 .pid_space = manifest->pid_space,
				 .owner = manifest->owner,
				 .started_ms = store_boot_ms(store) + manifest->uptime_ms,
				 .ttl_ms = manifest->span_ms };

	return g_memdup2(&run, sizeof run);
}

static bool runs_sort(struct store *store, GPtrArray *live, GPtrArray *dead, GError **error)
{
	g_autoptr(GPtrArray) manifests = manifests_without_row(store, MANIFEST_RUN, error);

	for (guint i = 0; manifests && i < manifests->len; i++) {
		struct run *run = run_of_manifest(store, manifests->pdata[i]);

		g_ptr_array_add(run_is_live(store, run) ? live : dead, run);
	}
	return manifests != NULL;
}

static GPtrArray *runs_new(void)
{
	return g_ptr_array_new_with_free_func((GDestroyNotify)run_free);
}

GPtrArray *lost_runs_find(struct store *store, GError **error)
{
	g_autoptr(GPtrArray) live = runs_new(), dead = runs_new();

	return runs_sort(store, live, dead, error) ? g_steal_pointer(&live) : NULL;
}

const struct run *lost_runs_pick(const GPtrArray *runs, const char *key)
{
	for (guint i = 0; i < runs->len; i++) {
		const struct run *run = runs->pdata[i];

		if (g_str_equal(run->id, key) || g_strcmp0(run->name, key) == 0)
			return run;
	}
	return NULL;
}

bool lost_runs_forget_dead(struct store *store, GError **error)
{
	g_autoptr(GPtrArray) live = runs_new(), dead = runs_new();

	if (!runs_sort(store, live, dead, error))
		return false;
	for (guint i = 0; i < dead->len; i++) {
		const struct run *run = dead->pdata[i];

		link_stop(store, run);
		manifests_delete(store, MANIFEST_RUN, run->id);
	}
	return true;
}

bool lost_runs_refuse(const struct store *store, const char *key, GError **error)
{
	return fault(error,
		     "there is no run %s in the database in %s, which was lost or replaced after "
		     "the run began; nothing is swept, and `sweepsafe reap` takes the job's leaks "
		     "for orphans once it has ended",
		     key, store_directory(store));
}
