#include "sweep/kinds/row_deletions.h"

#include "snapshot/host/saved_rows.h"

/* One file's way through the departures. */
struct passage {
	enum account_file file;
	GHashTable *by_user;
	guint turns;	 /* only so many of them take place */
	guint last_turn; /* the latest one that changed the file */
	bool noted;	 /* whether each is told what it lost */
};

struct row_deletion *row_deletion_new(const struct account_files *files, const char *saved)
{
	char *user = rows_user(saved);

	if (!user)
		return NULL;

	struct row_deletion *row_deletion = g_new0(struct row_deletion, 1);
	g_autofree char *uid = rows_saved_field(saved, FILE_PASSWD, FIELD_ID);
	row_deletion->user = user;
	row_deletion->uid = g_ascii_strtoll(uid, NULL, 10);
	row_deletion->gid = row_named(files, FILE_PASSWD, user)
				    ? rows_private_gid(files, user)
				    : rows_saved_field(saved, FILE_GROUP, FIELD_ID);
	if (strstr(saved, "\n" ROWS_OLDER))
		row_deletion->group_stays = "it may be older than the account";
	return row_deletion;
}

void row_deletion_free(struct row_deletion *row_deletion)
{
	for (enum account_file file = 0; file < ACCOUNT_FILE_COUNT; file++)
		g_clear_pointer(&row_deletion->left_groups[file], g_ptr_array_unref);
	g_free(row_deletion->user);
	g_free(row_deletion->gid);
	g_free(row_deletion);
}

static bool has_staying_member(const char *group, GHashTable *by_user)
{
	g_autofree char *field = row_field_dup(group, FIELD_MEMBERS);
	g_auto(GStrv) members = g_strsplit(field, ",", -1);

	for (char **member = members; *member; member++)
		if (!g_hash_table_contains(by_user, *member))
			return true;
	return false;
}

static bool is_primary_for_others(const struct account_files *files, const char *gid,
				  GHashTable *by_user)
{
	const GPtrArray *rows = rows_with(files, FILE_PASSWD, FIELD_PRIMARY_GID, gid);

	for (guint i = 0; i < rows->len; i++) {
		g_autofree char *user = row_field_dup(rows->pdata[i], FIELD_NAME);

		if (!g_hash_table_contains(by_user, user))
			return true;
	}
	return false;
}

static const char *group_why_kept(const struct account_files *files,
				  const struct row_deletion *row_deletion, GHashTable *by_user)
{
	const char *group = row_named(files, FILE_GROUP, row_deletion->user);

	if (!group)
		return NULL;
	if (!row_deletion->gid || !row_field_is(group, FIELD_ID, row_deletion->gid))
		return "it was not the account's primary group";
	if (has_staying_member(group, by_user))
		return "it has other members";
	if (is_primary_for_others(files, row_deletion->gid, by_user))
		return GROUP_IS_ANOTHERS;
	return row_deletion->group_stays;
}

static struct row_deletion *row_deletion_of(const struct passage *passage, const char *name)
{
	struct row_deletion *row_deletion = g_hash_table_lookup(passage->by_user, name);

	return row_deletion && row_deletion->turn <= passage->turns ? row_deletion : NULL;
}

static void membership_note(struct row_deletion *row_deletion, enum account_file file,
			    const char *group)
{
	GPtrArray **groups = &row_deletion->left_groups[file];

	if (!*groups)
		*groups = g_ptr_array_new_with_free_func(g_free);
	if ((*groups)->len == 0 || !g_str_equal((*groups)->pdata[(*groups)->len - 1], group))
		g_ptr_array_add(*groups, g_strdup(group));
}

static void list_thin(struct passage *passage, GString *row, unsigned field, const char *group)
{
	const char *start = row_field_at(row->str, field);

	if (*start == ':' || !*start)
		return;

	g_autofree char *names = row_field_dup(row->str, field);
	g_autoptr(GString) staying = g_string_new(NULL);
	gssize at = start - row->str, length = (gssize)strlen(names);
	for (char *rest = names, *name; (name = strsep(&rest, ","));) {
		struct row_deletion *member = row_deletion_of(passage, name);

		if (!member) {
			g_string_append(g_string_append_c(staying, ','), name);
			continue;
		}
		passage->last_turn = MAX(passage->last_turn, member->turn);
		if (passage->noted)
			membership_note(member, passage->file, group);
	}
	g_string_insert(g_string_erase(row, at, length), at, staying->str + (staying->len > 0));
}

/* What becomes of a row: NULL if it goes. */
static char *row_pass(struct passage *passage, const char *row)
{
	bool is_group = passage->file == FILE_GROUP || passage->file == FILE_GSHADOW;
	g_autofree char *name = row_field_dup(row, FIELD_NAME);
	struct row_deletion *owner = row_deletion_of(passage, name);

	if (owner && (!is_group || (owner->gid && !owner->group_stays))) {
		passage->last_turn = MAX(passage->last_turn, owner->turn);
		owner->lost_row[passage->file] = true;
		return NULL;
	}
	if (!is_group)
		return g_strdup(row);

	GString *rest = g_string_new(row);
	for (const struct row_list *list = row_lists; list < row_lists + ROW_LIST_COUNT; list++)
		if (list->file == passage->file)
			list_thin(passage, rest, list->field, name);
	return g_string_free(rest, false);
}

static GPtrArray *rows_pass(struct passage *passage, const GPtrArray *rows)
{
	GPtrArray *after = g_ptr_array_new_full(rows->len, g_free);

	for (guint i = 0; i < rows->len; i++) {
		char *row = row_pass(passage, rows->pdata[i]);

		if (row)
			g_ptr_array_add(after, row);
	}
	return after;
}

static void file_pass(struct account_files *files, enum account_file file, GHashTable *by_user)
{
	struct passage all = { file, by_user, .turns = G_MAXUINT, .noted = true };
	g_autoptr(GPtrArray) after = rows_pass(&all, files->lines[file]);

	if (all.last_turn == 0)
		return;

	/* userdel's backup is the file as it was before its latest change. */
	struct passage earlier = { file, by_user, .turns = all.last_turn - 1 };
	g_clear_pointer(&files->backup[file], g_ptr_array_unref);
	files->backup[file] = rows_pass(&earlier, files->lines[file]);
	g_ptr_array_unref(files->lines[file]);
	files->lines[file] = g_steal_pointer(&after);
	account_files_note_edit(files, file);
}

void row_deletions_apply(struct account_files *files, const GPtrArray *row_deletions)
{
	g_autoptr(GHashTable) by_user = g_hash_table_new(g_str_hash, g_str_equal);

	for (guint i = 0; i < row_deletions->len; i++) {
		struct row_deletion *row_deletion = row_deletions->pdata[i];

		row_deletion->turn = i + 1;
		g_hash_table_insert(by_user, row_deletion->user, row_deletion);
	}
	for (guint i = 0; i < row_deletions->len; i++) {
		struct row_deletion *row_deletion = row_deletions->pdata[i];

		row_deletion->group_stays = group_why_kept(files, row_deletion, by_user);
	}
	for (enum account_file file = 0; file < ACCOUNT_FILE_COUNT; file++)
		if (files->lines[file])
			file_pass(files, file, by_user);
}
