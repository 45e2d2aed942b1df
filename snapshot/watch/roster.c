#include "snapshot/watch/roster.h"

#include "policy/base/clock.h"
#include "policy/base/descriptor.h"
#include "snapshot/host/accounts.h"
#include "snapshot/host/place.h"
#include "snapshot/watch/barrier.h"

#include <fcntl.h>

/* A deletion and an addition that leave the row as it was. A lone `usermod -L` changes none. */
#define HIDDEN_WRITES 2

struct writers {
	GHashTable *pids;
	bool by[3]; /* by enum answer: whether the writer is the run's */
	struct origin *latest;
};

struct roster {
	struct roster_spec spec;
	struct trace_queue *queue;
	GHashTable *rows;    /* name to row, as last settled; NULL if they could not be read */
	GHashTable *reading; /* the same, as just read */
	bool is_read;	     /* in this round */
	gint64 inode, changed_ns;
	GHashTable *traces;	      /* name to struct trace */
	GHashTable *departed;	      /* the names of others' rows that have gone, to their ids */
	struct writers before, since; /* the latest reading */
	gint64 unmatched;	      /* changes whose events came only after their reading */
};

static GHashTable *texts_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static GHashTable *rows_read(struct roster *roster)
{
	struct statx status = { 0 };
	g_autoptr(GString) text =
		place_stat_target(AT_FDCWD, roster->spec.path, &status)
			? descriptor_read_at(AT_FDCWD, roster->spec.path, ACCOUNTS_LIMIT_BYTES)
			: NULL;
	GHashTable *rows = text ? texts_new() : NULL;

	roster->inode = (gint64)status.stx_ino;
	roster->changed_ns = place_time_ns(status.stx_ctime);
	for (char *rest = text ? text->str : NULL, *row; (row = strsep(&rest, "\n"));) {
		g_autofree char *name = row_field_dup(g_strchug(row), FIELD_NAME);

		/* Of two rows with one name, the system uses the first. */
		if (*name && !strchr("#+-", *name) && !g_hash_table_contains(rows, name))
			g_hash_table_insert(rows, g_steal_pointer(&name), g_strdup(row));
	}
	return rows;
}

static gint64 row_id(const char *row)
{
	return g_ascii_strtoll(row_field_at(row, FIELD_ID), NULL, 10);
}

static void writers_clear(struct writers *writers)
{
	g_hash_table_remove_all(writers->pids);
	memset(writers->by, 0, sizeof writers->by);
	g_clear_pointer(&writers->latest, origin_release);
}

struct roster *roster_new(const struct roster_spec *spec, struct trace_queue *queue)
{
	struct roster *roster = g_new0(struct roster, 1);

	roster->spec = *spec;
	roster->queue = queue;
	roster->traces =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)trace_free);
	roster->departed = texts_new();
	roster->before.pids = g_hash_table_new(NULL, NULL);
	roster->since.pids = g_hash_table_new(NULL, NULL);
	roster->rows = rows_read(roster);
	return roster;
}

void roster_free(struct roster *roster)
{
	writers_clear(&roster->before);
	writers_clear(&roster->since);
	g_hash_table_unref(roster->before.pids);
	g_hash_table_unref(roster->since.pids);
	g_clear_pointer(&roster->rows, g_hash_table_unref);
	g_clear_pointer(&roster->reading, g_hash_table_unref);
	g_hash_table_unref(roster->traces);
	g_hash_table_unref(roster->departed);
	g_free(roster);
}

const char *roster_path(const struct roster *roster)
{
	return roster->spec.path;
}

void roster_enter(struct roster *roster, pid_t pid, struct origin *origin)
{
	g_hash_table_add(roster->since.pids, GINT_TO_POINTER(pid));
	roster->since.by[origin->ours] = true;
	origin_release(roster->since.latest);
	roster->since.latest = origin_hold(origin);
}

bool roster_needs_round(const struct roster *roster)
{
	return roster->since.latest || roster->since.by[ANSWER_UNKNOWN];
}

void roster_read(struct roster *roster, enum survey survey)
{
	struct statx status;

	roster->is_read =
		roster_needs_round(roster) ||
		(survey != SURVEY_NONE && place_stat_target(AT_FDCWD, roster->spec.path, &status) &&
		 place_time_ns(status.stx_ctime) != roster->changed_ns);
	if (!roster->is_read)
		return;

	g_autofree char *directory = g_path_get_dirname(roster->spec.path);
	const struct writers emptied = roster->before;
	roster->before = roster->since;
	roster->since = emptied;
	roster->reading = rows_read(roster);
	barrier_pass(directory);
}

static struct trace *trace_copy(const struct trace *trace, const char *kind, const char *name)
{
	const struct origin origin = { trace->by_run ? ANSWER_YES : ANSWER_UNKNOWN, trace->made_by,
				       trace->mark, trace->makers };
	struct trace *copy = origin_trace(&origin, kind, name);

	copy->by_other = trace->by_other;
	copy->inode = trace->inode;
	copy->born_ns = trace->born_ns;
	return copy;
}

static void trace_publish(struct roster *roster, const struct trace *trace, bool gone)
{
	const struct roster_spec *spec = &roster->spec;
	const struct pattern *user = spec->scope ? scope_pattern(spec->scope, IS_ACCOUNT) : NULL;
	g_autofree char *id = user ? scope_match(spec->scope, user, trace->name) : NULL;

	if (spec->kind && gone)
		trace_queue_drop(roster->queue, spec->kind, trace->name);
	else if (spec->kind)
		trace_queue_put(roster->queue, trace_copy(trace, spec->kind, trace->name));
	if (id) {
		struct trace *uid = trace_copy(trace, TRACE_UID, id);

		uid->born_ns = gone ? clock_read_ns(CLOCK_REALTIME) : 0;
		trace_queue_put(roster->queue, uid);
	}
}

static void trace_doubt(G_GNUC_UNUSED void *name, void *value, void *roster)
{
	struct trace *trace = value;

	if (trace->by_run) {
		trace->by_run = false;
		trace_publish(roster, trace, false);
	}
}

void roster_doubt(struct roster *roster)
{
	roster->since.by[ANSWER_UNKNOWN] = true;
	g_hash_table_foreach(roster->traces, trace_doubt, roster);
}

static bool is_own(const struct roster *roster, const char *name)
{
	const struct trace *trace = g_hash_table_lookup(roster->traces, name);

	return trace && trace->by_run && !trace->by_other;
}

static bool any_by(const struct roster *roster, enum answer ours)
{
	return roster->before.by[ours] || roster->since.by[ours];
}

/* A writer that stands for them all, or NULL unless they were on one side. */
static const struct origin *sole_writer(const struct roster *roster)
{
	if (any_by(roster, ANSWER_UNKNOWN) ||
	    any_by(roster, ANSWER_YES) == any_by(roster, ANSWER_NO))
		return NULL;
	return roster->before.latest ? roster->before.latest : roster->since.latest;
}

/* The ids of others' rows. A new row with one of them may be that row under another name. */
static GHashTable *others_ids(const struct roster *roster)
{
	GHashTable *ids = g_hash_table_new(NULL, NULL);
	GHashTableIter rows;
	void *name, *row;

	g_hash_table_iter_init(&rows, roster->rows);
	while (g_hash_table_iter_next(&rows, &name, &row))
		if (!is_own(roster, name))
			g_hash_table_add(ids, GUINT_TO_POINTER(row_id(row)));
	return ids;
}

static void row_add(struct roster *roster, const char *name, const char *row, GHashTable *taken_ids,
		    bool may_be_edited)
{
	const struct origin *writer = sole_writer(roster);
	const char *earlier_id = g_hash_table_lookup(roster->departed, name);
	/* A file that is rewritten in place, or put back from a copy, loses rows and regains them.
	 */
	bool is_old = may_be_edited ||
		      g_hash_table_contains(taken_ids, GUINT_TO_POINTER(row_id(row))) ||
		      (earlier_id && row_field_is(row, FIELD_ID, earlier_id));
	struct trace *trace = origin_trace(
		writer && writer->ours == ANSWER_YES && is_old ? NULL : writer, NULL, name);

	trace->inode = row_id(row);
	trace->born_ns = g_str_hash(row);
	g_hash_table_replace(roster->traces, trace->name, trace);
	trace_publish(roster, trace, false);
}

static void row_change(struct roster *roster, const char *name, const char *row)
{
	const struct origin *writer = sole_writer(roster);
	struct trace *trace = g_hash_table_lookup(roster->traces, name);

	if (!trace)
		return;
	trace->inode = row_id(row);
	trace->born_ns = g_str_hash(row);
	trace->by_run &= writer != NULL;
	trace->by_other |= writer && writer->ours == ANSWER_NO;
	trace_publish(roster, trace, false);
}

static void row_remove(struct roster *roster, const char *name, const char *row)
{
	const struct trace *trace = g_hash_table_lookup(roster->traces, name);

	if (!is_own(roster, name))
		g_hash_table_insert(roster->departed, g_strdup(name), row_field_dup(row, FIELD_ID));
	if (trace)
		trace_publish(roster, trace, true);
	g_hash_table_remove(roster->traces, name);
}

/*
 * Whether a row of somebody else's has gone, or come back, since the last reading. A row that is
 * new may then be an old one with another name and number.
 */
static bool others_row_has_moved(const struct roster *roster)
{
	GHashTableIter rows;
	void *name;

	g_hash_table_iter_init(&rows, roster->rows);
	while (g_hash_table_iter_next(&rows, &name, NULL))
		if (!is_own(roster, name) && !g_hash_table_contains(roster->reading, name))
			return true;
	g_hash_table_iter_init(&rows, roster->departed);
	while (g_hash_table_iter_next(&rows, &name, NULL))
		if (!g_hash_table_contains(roster->rows, name) &&
		    g_hash_table_contains(roster->reading, name) &&
		    row_field_is(g_hash_table_lookup(roster->reading, name), FIELD_ID,
				 g_hash_table_lookup(roster->departed, name)))
			return true;
	return false;
}

/* Counts the rows that differ. */
static guint rows_compare(struct roster *roster)
{
	g_autoptr(GHashTable) taken_ids = others_ids(roster);
	bool may_be_edited = others_row_has_moved(roster);
	GHashTableIter rows;
	void *name, *row;
	guint changes = 0;

	g_hash_table_iter_init(&rows, roster->rows);
	while (g_hash_table_iter_next(&rows, &name, &row)) {
		const char *now = g_hash_table_lookup(roster->reading, name);

		changes += g_strcmp0(now, row) != 0;
		if (!now)
			row_remove(roster, name, row);
		else if (!g_str_equal(now, row))
			row_change(roster, name, now);
	}
	g_hash_table_iter_init(&rows, roster->reading);
	while (g_hash_table_iter_next(&rows, &name, &row)) {
		if (!g_hash_table_contains(roster->rows, name)) {
			row_add(roster, name, row, taken_ids, may_be_edited);
			changes++;
		}
	}
	return changes;
}

static void file_publish(struct roster *roster)
{
	struct trace *trace = trace_new(TRACE_FILES, roster->spec.path);

	trace->inode = roster->inode;
	trace->born_ns = roster->changed_ns;
	trace_queue_put(roster->queue, trace);
}

void roster_settle(struct roster *roster)
{
	if (!roster->is_read)
		return;

	bool comparable = roster->rows && roster->reading;
	gint64 unmatched = roster->unmatched + (comparable ? rows_compare(roster) : 0) -
			   g_hash_table_size(roster->before.pids);
	if (!comparable || (unmatched <= -HIDDEN_WRITES &&
			    (roster->before.by[ANSWER_NO] || roster->before.by[ANSWER_UNKNOWN])))
		g_hash_table_foreach(roster->traces, trace_doubt, roster);
	roster->unmatched = CLAMP(unmatched, 0, g_hash_table_size(roster->since.pids));
	if (g_hash_table_size(roster->traces) > 0)
		file_publish(roster);
	if (roster->reading) {
		g_clear_pointer(&roster->rows, g_hash_table_unref);
		roster->rows = g_steal_pointer(&roster->reading);
	}
	writers_clear(&roster->before);
	roster->is_read = false;
}
