#include "snapshot/store/history.h"

#include "policy/base/clock.h"
#include "policy/verdict.h"
#include "snapshot/store/sql.h"

#define SELECT_EVENT \
	"SELECT wall_ms, run, maker, agent, user, outcome, enforced, reason FROM event "

bool history_add(struct store *store, const struct event *event, GError **error)
{
	SQL_DO(store, "INSERT INTO event VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	       store_now_ms(store), clock_wall_ms(), event->run, event->maker, event->agent,
	       event->user, event->outcome, event->enforced, event->reason);
	return sql_finish(store, error);
}

bool history_ends_with(struct store *store, const struct event *event)
{
	return SQL_DO(store,
		      "SELECT outcome = ? AND maker IS ? FROM event WHERE agent = ?"
		      " ORDER BY serial DESC LIMIT 1",
		      event->outcome, event->maker, event->agent);
}

static void event_free(void *data)
{
	struct event *event = data;

	g_free(event->run);
	g_free(event->maker);
	g_free(event->agent);
	g_free(event->user);
	g_free(event->outcome);
	g_free(event->reason);
	g_free(event);
}

static GPtrArray *events_read(struct store *store, sqlite3_stmt *rows, GError **error)
{
	g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func(event_free);

	while (sql_row(store, rows)) {
		struct event event = {
			.wall_ms = sqlite3_column_int64(rows, 0),
			.run = sql_text(rows, 1),
			.maker = sql_text(rows, 2),
			.agent = sql_text(rows, 3),
			.user = sql_text(rows, 4),
			.outcome = sql_text(rows, 5),
			.enforced = sqlite3_column_int(rows, 6),
			.reason = sql_text(rows, 7),
		};

		g_ptr_array_add(events, g_memdup2(&event, sizeof event));
	}
	return sql_finish(store, error) ? g_steal_pointer(&events) : NULL;
}

GPtrArray *history_of_agent(struct store *store, const char *name, GError **error)
{
	if (strchr(name, ':'))
		return events_read(store,
				   sql_query(store,
					     SELECT_EVENT
					     "WHERE agent IN (SELECT ?1 UNION SELECT id FROM"
					     " engine_name WHERE name = ?1) ORDER BY serial",
					     name),
				   error);
	return events_read(store,
			   sql_query(store,
				     SELECT_EVENT "WHERE agent = ?1 OR user = ?1 ORDER BY serial",
				     name),
			   error);
}

GPtrArray *history_since(struct store *store, gint64 wall_ms, GError **error)
{
	return events_read(
		store, sql_query(store, SELECT_EVENT "WHERE wall_ms >= ? ORDER BY serial", wall_ms),
		error);
}

bool history_mark_good_reap(struct store *store, GError **error)
{
	SQL_DO(store, "INSERT OR REPLACE INTO milestone VALUES ('good reap', ?)", clock_wall_ms());
	return sql_finish(store, error);
}

bool history_last_good_reap(struct store *store, gint64 *wall_ms, GError **error)
{
	*wall_ms = SQL_DO(store, "SELECT wall_ms FROM milestone WHERE name = 'good reap'");
	return sql_finish(store, error);
}

bool history_was_removed_by_other(struct store *store, const char *agent, const char *run,
				  gint64 since_ms, bool *removed, GError **error)
{
	*removed = SQL_DO(store,
			  "SELECT 1 FROM event WHERE agent = ? AND outcome = ? AND +at_ms > ?"
			  " AND (?4 IS NULL OR run IS NOT ?4) LIMIT 1",
			  agent, verdict_name(DELETED), since_ms, run);
	return sql_finish(store, error);
}

bool history_was_removed(struct store *store, const char *agent, gint64 since_ms, bool *removed,
			 GError **error)
{
	return history_was_removed_by_other(store, agent, NULL, since_ms, removed, error);
}

bool history_was_undone(struct store *store, const char *agent, gint64 since_ms, bool *undone,
			GError **error)
{
	*undone = SQL_DO(store,
			 "SELECT 1 FROM event WHERE agent = ? AND outcome IN ('" OUTCOME_UNDONE
			 "', '" OUTCOME_RESTORED "') AND +at_ms >= ? LIMIT 1",
			 agent, since_ms);
	return sql_finish(store, error);
}
