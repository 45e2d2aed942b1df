#include "sweep/kinds/account_edits.h"

#include "sweep/kinds/row_deletions.h"

static void list_edit(struct account_files *files, const struct row_list *list, char **row,
		      const char *user, bool member)
{
	g_auto(GStrv) fields = g_strsplit(*row, ":", -1);

	if (row_list_names(*row, list, user) == member || g_strv_length(fields) <= list->field)
		return;

	g_auto(GStrv) names = g_strsplit(fields[list->field], ",", -1);
	GString *joined = g_string_new(NULL);
	for (char **name = names; *name; name++)
		if (!g_str_equal(*name, user))
			g_string_append_printf(joined, "%s%s", joined->len ? "," : "", *name);
	if (member)
		g_string_append_printf(joined, "%s%s", joined->len ? "," : "", user);
	g_free(fields[list->field]);
	fields[list->field] = g_string_free(joined, false);
	g_free(*row);
	*row = g_strjoinv(":", fields);
	account_files_note_edit(files, list->file);
}

void rows_drop_numbered(struct account_files *files, GHashTable *uids)
{
	for (enum account_file file = FILE_SUBUID; file <= FILE_SUBGID; file++) {
		GPtrArray *rows = files->lines[file];

		for (guint i = rows ? rows->len : 0; i-- > 0;) {
			g_autofree char *name = row_field_dup(rows->pdata[i], FIELD_NAME);

			if (g_hash_table_contains(uids, name)) {
				g_ptr_array_remove_index(rows, i);
				account_files_note_edit(files, file);
			}
		}
	}
}

static bool range_is_taken(const GPtrArray *rows, const char *row, const char *saved)
{
	g_autofree char *user = rows_user(saved);
	g_autofree char *uid = rows_saved_field(saved, FILE_PASSWD, FIELD_ID);
	guint64 start = g_ascii_strtoull(row_field_at(row, FIELD_RANGE_START), NULL, 10);
	guint64 end = start + g_ascii_strtoull(row_field_at(row, FIELD_RANGE_COUNT), NULL, 10);

	for (guint i = 0; i < rows->len; i++) {
		const char *other = rows->pdata[i];
		guint64 other_start =
			g_ascii_strtoull(row_field_at(other, FIELD_RANGE_START), NULL, 10);
		guint64 count = g_ascii_strtoull(row_field_at(other, FIELD_RANGE_COUNT), NULL, 10);

		if (!row_field_is(other, FIELD_NAME, user) &&
		    !row_field_is(other, FIELD_NAME, uid) && other_start < end &&
		    start < other_start + count)
			return true;
	}
	return false;
}

/* They went in the same batch as the group, and a new account may come to have such a name. */
static void departed_members_drop(struct account_files *files, enum account_file file, char **row,
				  const char *user, const char *saved)
{
	const struct row_list *list = row_list_at(file, FIELD_MEMBERS);
	g_autofree char *field = list ? row_field_dup(*row, FIELD_MEMBERS) : NULL;
	g_auto(GStrv) members = g_strsplit(field ? field : "", ",", -1);

	for (char **member = members; list && *member; member++)
		if (!g_str_equal(*member, user) &&
		    (!row_named(files, FILE_PASSWD, *member) ||
		     rows_peer_is_new(files, saved, FILE_PASSWD, *member)))
			list_edit(files, list, row, *member, false);
}

static void row_put_back(struct account_files *files, enum account_file file, const char *row,
			 const char *saved, GPtrArray *lost)
{
	GPtrArray *rows = files->lines[file];
	g_autofree char *user = row_field_dup(row, FIELD_NAME);
	bool is_range = file == FILE_SUBUID || file == FILE_SUBGID;
	guint at = 0;

	if (!rows || (is_range ? g_ptr_array_find_with_equal_func(rows, row, g_str_equal, NULL)
			       : row_find(rows, FIELD_NAME, user) != NULL))
		return;
	if (is_range && range_is_taken(rows, row, saved)) {
		g_ptr_array_add(lost,
				g_strdup_printf("its %s range %s, which another account now has",
						account_file_name(file),
						row_field_at(row, FIELD_RANGE_START)));
		return;
	}
	/* Local rows stand before a NIS line, as useradd puts them. */
	while (at < rows->len && ((char *)rows->pdata[at])[0] != '+')
		at++;
	g_ptr_array_insert(rows, (int)at, g_strdup(row));
	departed_members_drop(files, file, (char **)&rows->pdata[at], user, saved);
	account_files_note_edit(files, file);
}

void rows_put_back(struct account_files *files, const char *saved, GPtrArray *lost)
{
	g_autofree char *user = rows_user(saved);

	for (enum account_file file = 0; file < ACCOUNT_FILE_COUNT; file++) {
		g_autoptr(GPtrArray) rows = rows_saved_with_tag(saved, account_file_name(file));

		for (guint i = 0; i < rows->len; i++)
			row_put_back(files, file, rows->pdata[i], saved, lost);
	}
	for (const struct row_list *list = row_lists; user && list < row_lists + ROW_LIST_COUNT;
	     list++) {
		g_autoptr(GPtrArray) groups = rows_saved_with_tag(saved, list->tag);

		for (guint i = 0; i < groups->len; i++) {
			char **row =
				row_find(files->lines[list->file], FIELD_NAME, groups->pdata[i]);

			if (row && (g_str_equal(groups->pdata[i], user) ||
				    !rows_peer_is_new(files, saved, FILE_GROUP, groups->pdata[i])))
				list_edit(files, list, row, user, true);
			else if (list->file == FILE_GROUP)
				g_ptr_array_add(
					lost,
					g_strdup_printf("its place in the group %s, which is gone",
							(char *)groups->pdata[i]));
		}
	}
}

void rows_put_back_numbered(struct account_files *files, const char *saved, GPtrArray *lost)
{
	g_autofree char *uid = rows_number(files, saved);

	for (enum account_file file = FILE_SUBUID; uid && file <= FILE_SUBGID; file++) {
		g_autoptr(GPtrArray) rows = rows_saved_with_tag(saved, account_file_name(file));

		for (guint i = 0; i < rows->len; i++)
			if (row_field_is(rows->pdata[i], FIELD_NAME, uid))
				row_put_back(files, file, rows->pdata[i], saved, lost);
	}
}

void rows_clear_numbered(struct account_files *files, const char *saved)
{
	g_autofree char *uid = rows_saved_numbered(saved) ? rows_number(files, saved) : NULL;

	/* They are the uid's, whoever has it. */
	if (!uid || rows_with(files, FILE_PASSWD, FIELD_ID, uid)->len > 0)
		return;

	g_autoptr(GHashTable) uids = g_hash_table_new(g_str_hash, g_str_equal);
	g_hash_table_add(uids, uid);
	rows_drop_numbered(files, uids);
}

void rows_clear(struct account_files *files, const char *saved)
{
	g_autoptr(RowDeletion) row_deletion = row_deletion_new(files, saved);
	g_autoptr(GPtrArray) row_deletions = g_ptr_array_new();

	if (!row_deletion || row_named(files, FILE_PASSWD, row_deletion->user))
		return;
	g_ptr_array_add(row_deletions, row_deletion);
	rows_clear_numbered(files, saved);
	row_deletions_apply(files, row_deletions);
}
