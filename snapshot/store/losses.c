#include "snapshot/store/losses.h"

#include "snapshot/store/sql.h"

bool losses_add(struct store *store, const struct removal *removal, const struct part *part,
		GError **error)
{
	SQL_DO(store, "INSERT OR REPLACE INTO loss VALUES (?, ?, ?, 0)", removal->token,
	       part_kind_name(part), part->name);
	return sql_finish(store, error);
}

bool losses_confirm(struct store *store, const struct removal *removal, GError **error)
{
	SQL_DO(store, "UPDATE loss SET gone = 1 WHERE removal = ?", removal->token);
	return sql_finish(store, error);
}

bool losses_describe(struct store *store, const struct removal *removal, GPtrArray *lost,
		     GError **error)
{
	sqlite3_stmt *rows = sql_query(store, "SELECT kind, name, gone FROM loss WHERE removal = ?",
				       removal->token);

	while (sql_row(store, rows)) {
		g_autofree char *kind = sql_text(rows, 0), *name = sql_text(rows, 1);

		g_ptr_array_add(lost, sqlite3_column_int(rows, 2)
					      ? g_strdup_printf("the %s %s", kind, name)
					      : g_strdup_printf("perhaps the %s %s, whose removal "
								"had begun",
								kind, name));
	}
	return sql_finish(store, error);
}
