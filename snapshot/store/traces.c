#include "snapshot/store/traces.h"

#include "snapshot/store/sql_lists.h"

#define SELECT_TRACE \
	"SELECT kind, trace.name, inode, born_ns, by_run, by_other, made_by, mark, makers" \
	" FROM trace "

struct trace *trace_new(const char *kind, const char *name)
{
	struct trace *trace = g_new0(struct trace, 1);

	trace->kind = g_strdup(kind);
	trace->name = g_strdup(name);
	trace->makers = g_array_new(false, false, sizeof(struct process));
	return trace;
}

void trace_free(struct trace *trace)
{
	g_free(trace->kind);
	g_free(trace->name);
	g_strfreev(trace->made_by);
	g_free(trace->mark);
	g_array_unref(trace->makers);
	g_free(trace);
}

bool trace_find_process(const struct trace *trace, struct process *process)
{
	return trace->by_run && !trace->by_other &&
	       process_read((pid_t)g_ascii_strtoll(trace->name, NULL, 10), process) == ANSWER_YES &&
	       process->start_ms == trace->id.process.start_ms;
}

void traces_save(struct store *store, const struct run *run, const struct trace *trace)
{
	g_autofree char *made_by = sql_lines_format(trace->made_by);
	g_autofree char *makers = sql_processes_format(trace->makers);

	SQL_DO(store,
	       "INSERT OR REPLACE INTO trace SELECT ?1, ?, ?, ?, ?, ?, ?, ?, ?, ?"
	       " FROM run WHERE serial = ?1 AND state != 'closed'",
	       run->serial, trace->kind, trace->name, trace->id.stamp.number,
	       trace->id.stamp.generation, trace->by_run, trace->by_other, made_by, trace->mark,
	       makers);
}

void traces_delete(struct store *store, const struct run *run, const char *kind, const char *name)
{
	SQL_DO(store, "DELETE FROM trace WHERE run = ? AND kind = ? AND name = ?", run->serial,
	       kind, name);
}

static struct trace *trace_read(struct store *store, sqlite3_stmt *row)
{
	struct trace *trace = trace_new((const char *)sqlite3_column_text(row, 0),
					(const char *)sqlite3_column_text(row, 1));

	trace->id.stamp.number = sqlite3_column_int64(row, 2);
	trace->id.stamp.generation = sqlite3_column_int64(row, 3);
	trace->by_run = sqlite3_column_int(row, 4);
	trace->by_other = sqlite3_column_int(row, 5);
	trace->made_by = sql_lines(row, 6);
	trace->mark = sql_text(row, 7);
	sql_processes(store, row, 8, trace->makers);
	return trace;
}

static bool first_read(struct store *store, sqlite3_stmt *query, struct trace **trace,
		       GError **error)
{
	g_autoptr(Trace) first = sql_row(store, query) ? trace_read(store, query) : NULL;

	sql_stop(query);
	bool read = sql_finish(store, error);
	*trace = read ? g_steal_pointer(&first) : NULL;
	return read;
}

GPtrArray *traces_of_run(struct store *store, const struct run *run, const char *kind,
			 GError **error)
{
	g_autoptr(GPtrArray) traces = g_ptr_array_new_with_free_func((GDestroyNotify)trace_free);
	sqlite3_stmt *query = sql_query(
		store, SELECT_TRACE "WHERE run = ? AND kind = ? ORDER BY name", run->serial, kind);

	while (sql_row(store, query))
		g_ptr_array_add(traces, trace_read(store, query));
	return sql_finish(store, error) ? g_steal_pointer(&traces) : NULL;
}

bool traces_find(struct store *store, const struct run *run, const char *kind, const char *name,
		 struct trace **trace, GError **error)
{
	return first_read(store,
			  sql_query(store, SELECT_TRACE "WHERE run = ? AND kind = ? AND name = ?",
				    run->serial, kind, name),
			  trace, error);
}

bool traces_show_anothers(struct store *store, const struct run *run, const char *kind,
			  const char *name, const struct stamp *stamp)
{
	bool found =
		SQL_DO(store,
		       "SELECT 1 FROM trace WHERE kind = ? AND name = ? AND by_run AND run != ?"
		       " AND inode = ? AND born_ns = ?",
		       kind, name, run->serial, stamp->number, stamp->generation);

	return sql_finish(store, NULL) && found;
}

struct process trace_process(const struct trace *trace)
{
	return process_of_part(&(struct part){ .name = trace->name, .id = trace->id });
}
