#include "snapshot/watch/horizon.h"

#include "policy/base/clock.h"
#include "snapshot/host/mounts.h"

#include <unistd.h>

#define INTERVAL_MS (5 * SECOND_MS)

struct horizon {
	struct trace_queue *queue;
	GHashTable
		*mounts; /* each path to the id of its top mount; NULL unless they were asked for */
	gint64 next_ms;
};

static GHashTable *mounts_look(void)
{
	GHashTable *ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GArray) mounts = mounts_read(getpid(), NULL);

	for (guint i = 0; mounts && i < mounts->len; i++)
		g_hash_table_insert(ids, g_strdup(MOUNT_AT(mounts, i)->target),
				    GINT_TO_POINTER(MOUNT_AT(mounts, i)->id));
	return ids;
}

struct horizon *horizon_new(const struct run *run, struct trace_queue *queue)
{
	const struct horizon horizon = { queue, run_asks(run, "mount") ? mounts_look() : NULL, 0 };

	return g_memdup2(&horizon, sizeof horizon);
}

void horizon_free(struct horizon *horizon)
{
	g_clear_pointer(&horizon->mounts, g_hash_table_unref);
	g_free(horizon);
}

static void mounts_note(struct horizon *horizon)
{
	g_autoptr(GHashTable) earlier = horizon->mounts;
	GHashTableIter each;
	void *path, *id;

	horizon->mounts = mounts_look();
	g_hash_table_iter_init(&each, earlier);
	while (g_hash_table_iter_next(&each, &path, NULL))
		if (!g_hash_table_contains(horizon->mounts, path))
			trace_queue_drop(horizon->queue, TRACE_MOUNT, path);
	g_hash_table_iter_init(&each, horizon->mounts);
	while (g_hash_table_iter_next(&each, &path, &id)) {
		if (g_hash_table_lookup(earlier, path) == id)
			continue;

		struct trace *trace = trace_new(TRACE_MOUNT, path);
		trace->inode = GPOINTER_TO_INT(id);
		trace_queue_put(horizon->queue, trace);
	}
}

void horizon_note(struct horizon *horizon, bool last, gint64 rest_ms, gint64 seen_ns, bool has_news)
{
	if (!last && !has_news && clock_left_ms(horizon->next_ms) > 0)
		return;

	struct trace *trace = trace_new(TRACE_WATCH, "");
	trace->inode = seen_ns;
	trace->born_ns =
		clock_read_ns(CLOCK_REALTIME) + (last ? 0 : (INTERVAL_MS + rest_ms) * NS_PER_MS);
	trace_queue_put(horizon->queue, trace);
	horizon->next_ms = clock_boot_ms() + INTERVAL_MS;
	if (horizon->mounts)
		mounts_note(horizon);
}
