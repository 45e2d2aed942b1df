#include "snapshot/watch/segments.h"

#include "policy/base/clock.h"
#include "policy/base/descriptor.h"

#include <fcntl.h>

#define TABLE_PATH "/proc/sysvipc/shm"
#define TABLE_LIMIT_BYTES ((size_t)64 << 20)
/* The table gives whole seconds, from a coarse clock. */
#define TIME_STEP_MS (2 * SECOND_MS)

enum { COLUMN_ID = 1, COLUMN_CREATOR = 4, COLUMN_USER, COLUMN_CHANGED = 13, COLUMN_COUNT };

struct segment {
	pid_t creator, user; /* the second is who last attached or detached it, or 0 */
	gint64 changed_s;
	bool is_new, has_new_user;
	struct origin *origin; /* NULL unless it came during the run, and that is known */
	gint64 born_s;
	bool is_shared; /* somebody else has used it */
};

struct segments {
	struct trace_queue *queue;
	GHashTable *known; /* id to struct segment; NULL if the table could not be read */
};

static void segment_free(void *segment)
{
	origin_release(((struct segment *)segment)->origin);
	g_free(segment);
}

static GHashTable *table_read(void)
{
	g_autoptr(GString) text = descriptor_read_at(AT_FDCWD, TABLE_PATH, TABLE_LIMIT_BYTES);
	GHashTable *all = text ? g_hash_table_new_full(NULL, NULL, NULL, segment_free) : NULL;

	for (char *rest = text ? text->str : NULL, *line; (line = strsep(&rest, "\n"));) {
		gint64 columns[COLUMN_COUNT];

		for (int i = 0; i < COLUMN_COUNT; i++)
			columns[i] = g_ascii_strtoll(line, &line, 10);

		const struct segment segment = { .creator = (pid_t)columns[COLUMN_CREATOR],
						 .user = (pid_t)columns[COLUMN_USER],
						 .changed_s = columns[COLUMN_CHANGED] };
		if (segment.changed_s > 0)
			g_hash_table_insert(all, GINT_TO_POINTER(columns[COLUMN_ID]),
					    g_memdup2(&segment, sizeof segment));
	}
	return all;
}

struct segments *segments_new(struct trace_queue *queue)
{
	const struct segments segments = { queue, table_read() };

	return g_memdup2(&segments, sizeof segments);
}

void segments_free(struct segments *segments)
{
	g_clear_pointer(&segments->known, g_hash_table_unref);
	g_free(segments);
}

static char *segment_name(void *id)
{
	return g_strdup_printf("shm %d", GPOINTER_TO_INT(id));
}

static void segment_retract(void *id, G_GNUC_UNUSED void *segment, void *queue)
{
	g_autofree char *name = segment_name(id);

	trace_queue_drop(queue, TRACE_IPC, name);
}

bool segments_read(struct segments *segments)
{
	g_autoptr(GHashTable) before = g_steal_pointer(&segments->known);
	GHashTableIter all;
	void *id, *value;
	bool any_new = false;

	segments->known = table_read();
	if (!before)
		return false;
	if (segments->known)
		g_hash_table_iter_init(&all, segments->known);
	while (segments->known && g_hash_table_iter_next(&all, &id, &value)) {
		const struct segment *was = g_hash_table_lookup(before, id);
		struct segment *segment = value;

		segment->is_new = !was || was->creator != segment->creator;
		segment->has_new_user =
			segment->user && (segment->is_new || was->user != segment->user);
		any_new |= segment->is_new || segment->has_new_user;
		if (segment->is_new)
			continue;
		segment->origin = origin_hold(was->origin);
		segment->born_s = was->born_s;
		segment->is_shared = was->is_shared;
		g_hash_table_remove(before, id);
	}
	g_hash_table_foreach(before, segment_retract, segments->queue);
	return any_new;
}

/* Without fork records, only this tells the creator from a later holder of its pid. */
static bool creator_is_later(const struct segment *segment)
{
	struct process holder;

	return process_read(segment->creator, &holder) == ANSWER_YES &&
	       clock_wall_ms() - clock_boot_ms() + holder.start_ms >
		       segment->changed_s * SECOND_MS + TIME_STEP_MS;
}

void segments_attribute(struct segments *segments, struct lineage *lineage)
{
	GHashTableIter all;
	void *id, *value;

	if (segments->known)
		g_hash_table_iter_init(&all, segments->known);
	while (segments->known && g_hash_table_iter_next(&all, &id, &value)) {
		struct segment *segment = value;

		if (segment->is_new && !creator_is_later(segment)) {
			segment->origin = lineage_origin(lineage, segment->creator);
			segment->born_s = segment->changed_s;
		}

		bool is_shared_now = segment->origin && segment->has_new_user &&
				     !segment->is_shared && segment->user != segment->creator &&
				     lineage_includes(lineage, segment->user, NULL) != ANSWER_YES;
		segment->is_shared |= is_shared_now;
		if (!segment->origin || !(segment->is_new || is_shared_now))
			continue;

		g_autofree char *name = segment_name(id);
		struct trace *trace = origin_trace(segment->origin, TRACE_IPC, name);
		trace->id.ipc.changed_ns = segment->born_s * NS_PER_SECOND;
		trace->by_other |= segment->is_shared && trace->by_run;
		trace_queue_put(segments->queue, trace);
	}
}
