#include "snapshot/store/daemon_ties.h"

#include "snapshot/store/sql.h"

bool daemon_ties_find(struct store *store, struct daemon_tie *tie, bool *known, GError **error)
{
	sqlite3_stmt *row = sql_query(store,
				      "SELECT pid_space, start_ms FROM daemon WHERE boot = ? AND"
				      " path = ? AND pid = ? AND ? IN (0, written_ns)",
				      store->boot_id, tie->path, tie->pid, tie->written_ns);
	*known = sql_row(store, row);
	if (*known) {
		tie->pid_space = sqlite3_column_int64(row, 0);
		tie->start_ms = sqlite3_column_int64(row, 1);
	}
	sql_stop(row);
	return sql_finish(store, error);
}

bool daemon_ties_add(struct store *store, const struct daemon_tie *tie, GError **error)
{
	store_begin(store);
	SQL_DO(store, "DELETE FROM daemon WHERE boot != ? OR (path = ? AND written_ns != ?)",
	       store->boot_id, tie->path, tie->written_ns);
	SQL_DO(store, "INSERT OR IGNORE INTO daemon VALUES (?, ?, ?, ?, ?, ?)", tie->path, tie->pid,
	       store->boot_id, tie->written_ns, tie->pid_space, tie->start_ms);
	return store_commit(store, error);
}
