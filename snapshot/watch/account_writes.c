#include "snapshot/watch/account_writes.h"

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

struct account_writes {
	struct account_writes_spec spec;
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

static GHashTable *rows_read(struct account_writes *account_writes)
{
	struct statx status = { 0 };
	g_autoptr(GString) text = place_stat_target(AT_FDCWD, account_writes->spec.path, &status)
					  ? descriptor_read_at(AT_FDCWD, account_writes->spec.path,
							       ACCOUNTS_LIMIT_BYTES)
					  : NULL;
	GHashTable *rows = text ? texts_new() : NULL;

	account_writes->inode = (gint64)status.stx_ino;
	account_writes->changed_ns = place_time_ns(status.stx_ctime);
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

struct account_writes *account_writes_new(const struct account_writes_spec *spec,
					  struct trace_queue *queue)
{
	struct account_writes *account_writes = g_new0(struct account_writes, 1);

	account_writes->spec = *spec;
	account_writes->queue = queue;
	account_writes->traces =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)trace_free);
	account_writes->departed = texts_new();
	account_writes->before.pids = g_hash_table_new(NULL, NULL);
	account_writes->since.pids = g_hash_table_new(NULL, NULL);
	account_writes->rows = rows_read(account_writes);
	return account_writes;
}

void account_writes_free(struct account_writes *account_writes)
{
	writers_clear(&account_writes->before);
	writers_clear(&account_writes->since);
	g_hash_table_unref(account_writes->before.pids);
	g_hash_table_unref(account_writes->since.pids);
	g_clear_pointer(&account_writes->rows, g_hash_table_unref);
	g_clear_pointer(&account_writes->reading, g_hash_table_unref);
	g_hash_table_unref(account_writes->traces);
	g_hash_table_unref(account_writes->departed);
	g_free(account_writes);
}

const char *account_writes_path(const struct account_writes *account_writes)
{
	return account_writes->spec.path;
}

void account_writes_enter(struct account_writes *account_writes, pid_t pid, struct origin *origin)
{
	g_hash_table_add(account_writes->since.pids, GINT_TO_POINTER(pid));
	account_writes->since.by[origin->ours] = true;
	origin_release(account_writes->since.latest);
	account_writes->since.latest = origin_hold(origin);
}

bool account_writes_needs_round(const struct account_writes *account_writes)
{
	return account_writes->since.latest || account_writes->since.by[ANSWER_UNKNOWN];
}

void account_writes_read(struct account_writes *account_writes, enum survey survey)
{
	struct statx status;

	account_writes->is_read =
		account_writes_needs_round(account_writes) ||
		(survey != SURVEY_NONE &&
		 place_stat_target(AT_FDCWD, account_writes->spec.path, &status) &&
		 place_time_ns(status.stx_ctime) != account_writes->changed_ns);
	if (!account_writes->is_read)
		return;

	g_autofree char *directory = g_path_get_dirname(account_writes->spec.path);
	const struct writers emptied = account_writes->before;
	account_writes->before = account_writes->since;
	account_writes->since = emptied;
	account_writes->reading = rows_read(account_writes);
	barrier_pass(directory);
}

static struct trace *trace_copy(const struct trace *trace, const char *kind, const char *name)
{
	const struct origin origin = { trace->by_run ? ANSWER_YES : ANSWER_UNKNOWN, trace->made_by,
				       trace->mark, trace->makers };
	struct trace *copy = origin_trace(&origin, kind, name);

	copy->by_other = trace->by_other;
	copy->row = trace->row;
	return copy;
}

static void trace_publish(struct account_writes *account_writes, const struct trace *trace,
			  bool gone)
{
	const struct account_writes_spec *spec = &account_writes->spec;
	const struct pattern *user = spec->scope ? scope_pattern(spec->scope, IS_ACCOUNT) : NULL;
	g_autofree char *id = user ? scope_match(spec->scope, user, trace->name) : NULL;

	if (spec->kind && gone)
		trace_queue_drop(account_writes->queue, spec->kind, trace->name);
	else if (spec->kind)
		trace_queue_put(account_writes->queue, trace_copy(trace, spec->kind, trace->name));
	if (id) {
		struct trace *uid = trace_copy(trace, TRACE_UID, id);

		uid->tenure.deleted_ns = gone ? clock_read_ns(CLOCK_REALTIME) : 0;
		trace_queue_put(account_writes->queue, uid);
	}
}

static void trace_doubt(G_GNUC_UNUSED void *name, void *value, void *account_writes)
{
	struct trace *trace = value;

	if (trace->by_run) {
		trace->by_run = false;
		trace_publish(account_writes, trace, false);
	}
}

void account_writes_doubt(struct account_writes *account_writes)
{
	account_writes->since.by[ANSWER_UNKNOWN] = true;
	g_hash_table_foreach(account_writes->traces, trace_doubt, account_writes);
}

static bool is_own(const struct account_writes *account_writes, const char *name)
{
	const struct trace *trace = g_hash_table_lookup(account_writes->traces, name);

	return trace && trace->by_run && !trace->by_other;
}

static bool any_by(const struct account_writes *account_writes, enum answer ours)
{
	return account_writes->before.by[ours] || account_writes->since.by[ours];
}

/* A writer that stands for them all, or NULL unless they were on one side. */
static const struct origin *sole_writer(const struct account_writes *account_writes)
{
	if (any_by(account_writes, ANSWER_UNKNOWN) ||
	    any_by(account_writes, ANSWER_YES) == any_by(account_writes, ANSWER_NO))
		return NULL;
	return account_writes->before.latest ? account_writes->before.latest
					     : account_writes->since.latest;
}

/* The ids of others' rows. A new row with one of them may be that row under another name. */
static GHashTable *others_ids(const struct account_writes *account_writes)
{
	GHashTable *ids = g_hash_table_new(NULL, NULL);
	GHashTableIter rows;
	void *name, *row;

	g_hash_table_iter_init(&rows, account_writes->rows);
	while (g_hash_table_iter_next(&rows, &name, &row))
		if (!is_own(account_writes, name))
			g_hash_table_add(ids, GUINT_TO_POINTER(row_id(row)));
	return ids;
}

static void row_add(struct account_writes *account_writes, const char *name, const char *row,
		    GHashTable *taken_ids, bool may_be_edited)
{
	const struct origin *writer = sole_writer(account_writes);
	const char *earlier_id = g_hash_table_lookup(account_writes->departed, name);
	/* A file that is rewritten in place, or put back from a copy, loses rows and regains them.
	 */
	bool is_old = may_be_edited ||
		      g_hash_table_contains(taken_ids, GUINT_TO_POINTER(row_id(row))) ||
		      (earlier_id && row_field_is(row, FIELD_ID, earlier_id));
	struct trace *trace = origin_trace(
		writer && writer->ours == ANSWER_YES && is_old ? NULL : writer, NULL, name);

	trace->row.id = row_id(row);
	trace->row.hash = g_str_hash(row);
	g_hash_table_replace(account_writes->traces, trace->name, trace);
	trace_publish(account_writes, trace, false);
}

static void row_change(struct account_writes *account_writes, const char *name, const char *row)
{
	const struct origin *writer = sole_writer(account_writes);
	struct trace *trace = g_hash_table_lookup(account_writes->traces, name);

	if (!trace)
		return;
	trace->row.id = row_id(row);
	trace->row.hash = g_str_hash(row);
	trace->by_run &= writer != NULL;
	trace->by_other |= writer && writer->ours == ANSWER_NO;
	trace_publish(account_writes, trace, false);
}

static void row_remove(struct account_writes *account_writes, const char *name, const char *row)
{
	const struct trace *trace = g_hash_table_lookup(account_writes->traces, name);

	if (!is_own(account_writes, name))
		g_hash_table_insert(account_writes->departed, g_strdup(name),
				    row_field_dup(row, FIELD_ID));
	if (trace)
		trace_publish(account_writes, trace, true);
	g_hash_table_remove(account_writes->traces, name);
}

/*
 * Whether a row of somebody else's has gone, or come back, since the last reading. A row that is
 * new may then be an old one with another name and number.
 */
static bool others_row_has_moved(const struct account_writes *account_writes)
{
	GHashTableIter rows;
	void *name;

	g_hash_table_iter_init(&rows, account_writes->rows);
	while (g_hash_table_iter_next(&rows, &name, NULL))
		if (!is_own(account_writes, name) &&
		    !g_hash_table_contains(account_writes->reading, name))
			return true;
	g_hash_table_iter_init(&rows, account_writes->departed);
	while (g_hash_table_iter_next(&rows, &name, NULL))
		if (!g_hash_table_contains(account_writes->rows, name) &&
		    g_hash_table_contains(account_writes->reading, name) &&
		    row_field_is(g_hash_table_lookup(account_writes->reading, name), FIELD_ID,
				 g_hash_table_lookup(account_writes->departed, name)))
			return true;
	return false;
}

/* Counts the rows that differ. */
static guint rows_compare(struct account_writes *account_writes)
{
	g_autoptr(GHashTable) taken_ids = others_ids(account_writes);
	bool may_be_edited = others_row_has_moved(account_writes);
	GHashTableIter rows;
	void *name, *row;
	guint changes = 0;

	g_hash_table_iter_init(&rows, account_writes->rows);
	while (g_hash_table_iter_next(&rows, &name, &row)) {
		const char *now = g_hash_table_lookup(account_writes->reading, name);

		changes += g_strcmp0(now, row) != 0;
		if (!now)
			row_remove(account_writes, name, row);
		else if (!g_str_equal(now, row))
			row_change(account_writes, name, now);
	}
	g_hash_table_iter_init(&rows, account_writes->reading);
	while (g_hash_table_iter_next(&rows, &name, &row)) {
		if (!g_hash_table_contains(account_writes->rows, name)) {
			row_add(account_writes, name, row, taken_ids, may_be_edited);
			changes++;
		}
	}
	return changes;
}

static void file_publish(struct account_writes *account_writes)
{
	struct trace *trace = trace_new(TRACE_FILES, account_writes->spec.path);

	trace->last_read.inode = account_writes->inode;
	trace->last_read.changed_ns = account_writes->changed_ns;
	trace_queue_put(account_writes->queue, trace);
}

void account_writes_settle(struct account_writes *account_writes)
{
	if (!account_writes->is_read)
		return;

	bool comparable = account_writes->rows && account_writes->reading;
	gint64 unmatched = account_writes->unmatched +
			   (comparable ? rows_compare(account_writes) : 0) -
			   g_hash_table_size(account_writes->before.pids);
	if (!comparable ||
	    (unmatched <= -HIDDEN_WRITES &&
	     (account_writes->before.by[ANSWER_NO] || account_writes->before.by[ANSWER_UNKNOWN])))
		g_hash_table_foreach(account_writes->traces, trace_doubt, account_writes);
	account_writes->unmatched =
		CLAMP(unmatched, 0, g_hash_table_size(account_writes->since.pids));
	if (g_hash_table_size(account_writes->traces) > 0)
		file_publish(account_writes);
	if (account_writes->reading) {
		g_clear_pointer(&account_writes->rows, g_hash_table_unref);
		account_writes->rows = g_steal_pointer(&account_writes->reading);
	}
	writers_clear(&account_writes->before);
	account_writes->is_read = false;
}
