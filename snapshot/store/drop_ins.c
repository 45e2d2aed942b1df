#include "snapshot/store/drop_ins.h"

#include "policy/base/clock.h"
#include "policy/base/duration.h"
#include "policy/base/text.h"
#include "snapshot/store/sql.h"

/* *cut_ms is when a command first found it cut short, or 0. */
static char *text_find(struct store *store, const char *path, gint64 *cut_ms)
{
	sqlite3_stmt *row =
		sql_query(store, "SELECT text, cut_ms FROM drop_in WHERE path = ?", path);
	char *text = NULL;

	*cut_ms = 0;
	while (sql_row(store, row)) {
		text = sql_text(row, 0);
		*cut_ms = sqlite3_column_int64(row, 1);
	}
	return text;
}

/* How much longer the earlier text counts. */
static gint64 left_ms_of(const struct store *store, const struct policy *policy, gint64 cut_ms)
{
	return MAX(policy_watch_ms(policy, policy->settle_ms), SECOND_MS) -
	       (cut_ms ? store_now_ms(store) - cut_ms : 0);
}

static bool record_is_current(struct store *store, const GArray *files)
{
	bool current = files->len == SQL_DO(store, "SELECT count(*) FROM drop_in");

	for (guint i = 0; current && i < files->len; i++) {
		gint64 cut_ms;
		g_autofree char *text = text_find(store, CONFIG_FILE_AT(files, i)->path, &cut_ms);

		current = !cut_ms && g_strcmp0(text, CONFIG_FILE_AT(files, i)->text) == 0;
	}
	return current;
}

bool drop_ins_remember(struct store *store, const struct policy *policy, GError **error)
{
	g_autoptr(GArray) files = config_files_new();
	g_autoptr(GString) paths = g_string_new("\n");

	if (!config_files_add_drop_ins(files, error))
		return false;
	if (record_is_current(store, files))
		return sql_finish(store, error);
	store_begin(store);
	for (guint i = 0; i < files->len; i++) {
		const struct config_file *file = CONFIG_FILE_AT(files, i);
		gint64 cut_ms;
		g_autofree char *earlier = text_find(store, file->path, &cut_ms);

		g_string_append_printf(paths, "%s\n", file->path);
		if (!config_file_is_cut(file, earlier) || left_ms_of(store, policy, cut_ms) <= 0)
			SQL_DO(store, "INSERT OR REPLACE INTO drop_in VALUES (?, ?, 0)", file->path,
			       file->text);
		else if (!cut_ms)
			SQL_DO(store, "UPDATE drop_in SET cut_ms = ? WHERE path = ?",
			       store_now_ms(store), file->path);
	}
	SQL_DO(store, "DELETE FROM drop_in WHERE NOT instr(?, char(10) || path || char(10))",
	       paths->str);
	return store_commit(store, error);
}

bool drop_ins_recall(struct store *store, struct live_config *live, GPtrArray *notes,
		     GError **error)
{
	bool changed = false;

	for (guint i = 0; i < live->texts->len; i++) {
		const struct config_file *file = CONFIG_FILE_AT(live->texts, i);
		gint64 cut_ms = 0;
		g_autofree char *earlier =
			file->path ? text_find(store, file->path, &cut_ms) : NULL;
		gint64 left_ms = left_ms_of(store, &live->config->policy, cut_ms);
		g_autofree char *left = duration_format(left_ms);

		if (!config_file_is_cut(file, earlier) || left_ms <= 0)
			continue;
		live_config_recall_drop_in(live, file->path, earlier);
		text_add_line(
			notes,
			"%s is empty or cut short, so its earlier text counts for another %s; if "
			"that is meant, delete it or end it with a comment",
			file->path, left);
	}
	return sql_finish(store, error) &&
	       (live->earlier->len == 0 || live_config_refresh(live, &changed, error));
}
