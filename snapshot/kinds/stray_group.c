/* Groups, other than those that came with an account and go with it. */
#include "policy/base/fault.h"
#include "snapshot/host/account_rows.h"
#include "snapshot/kinds/stray.h"

#define GROUPS_PATH "/etc/group"

/* Only the files that anybody may read. */
static const struct account_files *files_of(struct host_view *host_view, GError **error)
{
	if (!host_view->public_account_files)
		host_view->public_account_files = account_files_read_public(error);
	return host_view->public_account_files;
}

static STRAY_LIST(names_list)
{
	const struct account_files *files = files_of(stray_view->host_view, error);
	const GPtrArray *rows = files ? files->lines[FILE_GROUP] : NULL;

	for (guint i = 0; rows && i < rows->len; i++)
		if (!strchr("#+-", *(char *)rows->pdata[i]))
			g_ptr_array_add(keys, row_field_dup(rows->pdata[i], FIELD_NAME));
	return files;
}

static STRAY_OBSERVE(group_observe)
{
	const struct account_files *files = files_of(stray_view->host_view, error);
	const char *row = files ? row_named(files, FILE_GROUP, stray->key) : NULL;
	g_autofree char *gid = row ? row_field_dup(row, FIELD_ID) : NULL;
	g_autofree char *private_gid = row ? rows_private_gid(files, stray->key) : NULL;
	gint64 number = -1;

	if (!row || private_gid || host_view_name_is_agents(stray_view->host_view, stray->key))
		return files;
	g_ascii_string_to_signed(gid, 10, 0, G_MAXUINT32, &number, NULL);
	stray_stamp(stray, stray->key, (union resource_id){ .group.gid = number });
	if (number >= 0 && number < MAX(stray_view->min_uid, 1))
		stray->guard = g_strdup_printf("gid %s is a system group's (min_uid)", gid);
	else if (rows_with(files, FILE_GROUP, FIELD_ID, gid)->len > 1)
		stray->guard = g_strdup_printf("shares gid %s with another group", gid);
	return (number >= 0 && rows_with(files, FILE_GROUP, FIELD_NAME, stray->key)->len == 1) ||
	       fault(error,
		     "its line of " GROUPS_PATH " is malformed or repeated; mend it with vigr");
}

static char *member_that_stays(const struct stray_view *stray_view,
			       const struct account_files *files, const char *row, const char *gid)
{
	const GPtrArray *primaries = rows_with(files, FILE_PASSWD, FIELD_PRIMARY_GID, gid);
	g_autofree char *list = row_field_dup(row, FIELD_MEMBERS);
	g_auto(GStrv) members = g_strsplit(list, ",", -1);

	for (guint i = 0, listed = g_strv_length(members); i < listed + primaries->len; i++) {
		g_autofree char *name = i < listed ? g_strdup(members[i])
						   : row_field_dup(primaries->pdata[i - listed], 0);

		if (!stray_is_going(stray_view, "account", name))
			return g_strdup_printf("the account %s is in it", name);
	}
	return NULL;
}

static STRAY_FACT(group_is_in_use)
{
	struct host_view *host_view = stray_view->host_view;
	gid_t number = (gid_t)PART_AT(stray->agent->parts, 0)->id.group.gid;
	g_autoptr(GError) error = NULL;
	const struct account_files *files = files_of(host_view, &error);
	const GArray *pids =
		files ? host_view_pids(host_view, PROCESS_BY_GID, number, &error) : NULL;

	if (!pids) {
		*why = g_strdup(error->message);
		return ANSWER_UNKNOWN;
	}

	const char *row = row_named(files, FILE_GROUP, stray->key);
	g_autofree char *gid = row_field_dup(row, FIELD_ID);
	*why = member_that_stays(stray_view, files, row, gid);
	if (!*why)
		*why = stray_process_that_stays(stray_view, pids, "is in it");
	return *why ? ANSWER_YES : ANSWER_NO;
}

const struct lister group_lister = { .list = names_list,
				     .observe = group_observe,
				     .is_in_use = group_is_in_use,
				     .kept_in = GROUPS_PATH };
