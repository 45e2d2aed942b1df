#include "snapshot/store/lone_groups.h"

#include "snapshot/store/sql.h"

static void gone_forget(struct store *store, const struct account_files *files)
{
	g_autoptr(GPtrArray) gone = g_ptr_array_new_with_free_func(g_free);
	sqlite3_stmt *row = sql_query(store, "SELECT name, gid FROM lone_group");

	while (sql_row(store, row)) {
		g_autofree char *name = sql_text(row, 0), *gid = sql_text(row, 1);
		const char *group = row_named(files, FILE_GROUP, name);

		if (!group || !gid || !row_field_is(group, FIELD_ID, gid))
			g_ptr_array_add(gone, g_steal_pointer(&name));
	}
	for (guint i = 0; i < gone->len; i++)
		SQL_DO(store, "DELETE FROM lone_group WHERE name = ?", (char *)gone->pdata[i]);
}

bool lone_groups_record(struct store *store, const struct account_files *files, GError **error)
{
	const GPtrArray *groups = files->lines[FILE_GROUP];

	store_begin(store);
	gone_forget(store, files);
	for (guint i = 0; i < groups->len; i++) {
		g_autofree char *name = row_field_dup(groups->pdata[i], FIELD_NAME);
		g_autofree char *gid = row_field_dup(groups->pdata[i], FIELD_ID);

		if (!row_named(files, FILE_PASSWD, name))
			SQL_DO(store, "INSERT OR IGNORE INTO lone_group VALUES (?, ?)", name, gid);
	}
	return store_commit(store, error);
}

bool lone_groups_include(struct store *store, const char *name, const char *gid, bool *found,
			 GError **error)
{
	*found = SQL_DO(store, "SELECT 1 FROM lone_group WHERE name = ? AND gid = ?", name, gid);
	return sql_finish(store, error);
}
