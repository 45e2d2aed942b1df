#include "snapshot/watch/lost_runs.h"

#include "policy/base/fault.h"
#include "snapshot/store/markers.h"
#include "snapshot/watch/link.h"

bool lost_runs_insure(const struct store *store, const struct run *run, GError **error)
{
	const struct marker marker = { .kind = MARKER_RUN,
				       .key = run->id,
				       .boot_id = run->boot_id,
				       .uptime_ms = run->started_ms - store_boot_ms(store),
				       .span_ms = run->ttl_ms,
				       .pid_space = run->pid_space,
				       .owner = run->owner,
				       .name = run->name };

	return markers_write(store, &marker, error);
}

static struct run *run_of_marker(const struct store *store, const struct marker *marker)
{
	const struct run run = { .serial = LOST_RUN_SERIAL,
				 .id = g_strdup(marker->key),
				 .name = g_strdup(marker->name),
				 .state = RUN_OPEN,
				 .boot_id = g_strdup(marker->boot_id),
				 .pid_space = marker->pid_space,
				 .owner = marker->owner,
				 .started_ms = store_boot_ms(store) + marker->uptime_ms,
				 .ttl_ms = marker->span_ms };

	return g_memdup2(&run, sizeof run);
}

static bool runs_sort(struct store *store, GPtrArray *live, GPtrArray *dead, GError **error)
{
	g_autoptr(GPtrArray) markers = markers_without_row(store, MARKER_RUN, error);

	for (guint i = 0; markers && i < markers->len; i++) {
		struct run *run = run_of_marker(store, markers->pdata[i]);

		g_ptr_array_add(run_is_live(store, run) ? live : dead, run);
	}
	return markers != NULL;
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
		markers_delete(store, MARKER_RUN, run->id);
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
