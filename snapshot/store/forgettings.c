#include "snapshot/store/forgettings.h"

#include "snapshot/store/sql.h"

static void forgetting_clear(void *forgetting)
{
	g_free(((struct forgetting *)forgetting)->part);
}

GArray *forgettings_read(struct store *store, GError **error)
{
	g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct forgetting));
	sqlite3_stmt *rows = sql_query(store, "SELECT * FROM forgetting ORDER BY noticed_ms");

	g_array_set_clear_func(all, forgetting_clear);
	while (sql_row(store, rows)) {
		const struct forgetting one = { sql_text(rows, 0), sqlite3_column_int64(rows, 1),
						sqlite3_column_int64(rows, 2),
						sqlite3_column_int(rows, 3) ? FORGETTING_STANDS
									    : FORGETTING_OVER };

		g_array_append_val(all, one);
	}
	return sql_finish(store, error) ? g_steal_pointer(&all) : NULL;
}

void forgettings_save(struct store *store, const GArray *forgettings)
{
	if (forgettings->len == 0)
		return;
	for (guint i = 0; i < forgettings->len; i++) {
		const struct forgetting *one = FORGETTING_AT(forgettings, i);

		if (one->state == FORGETTING_VOID)
			SQL_DO(store, "DELETE FROM forgetting WHERE part = ? AND noticed_ms = ?",
			       one->part, one->noticed_ms);
		else
			SQL_DO(store, "INSERT OR REPLACE INTO forgetting VALUES (?, ?, ?, ?)",
			       one->part, one->noticed_ms, one->seen_ms, (int)one->state);
	}
	SQL_DO(store,
	       "DELETE FROM forgetting WHERE NOT stands AND seen_ms <"
	       " coalesce((SELECT min(born_ms) FROM sighting WHERE NOT listed), seen_ms + 1)");
}
