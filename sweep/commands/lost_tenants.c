#include "sweep/commands/lost_tenants.h"

#include "snapshot/store/deleted_accounts.h"
#include "snapshot/store/history.h"

/* The ids that the latest answers list, and that have no account, each to its probe. */
static GHashTable *absent_find(const struct listings *listings, const struct scope *scope,
			       const struct accounts *accounts)
{
	GHashTable *probes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GList) names = g_hash_table_get_keys(listings->listed);

	for (const GList *name = names; name; name = name->next) {
		g_autofree char *id = scope_resolve(scope, name->data);
		g_autofree char *user = id ? scope_user(scope, id) : NULL;

		if (user && !accounts_find(accounts, user) &&
		    listings_listed_ms(listings, name->data) >= listings->asked_ms)
			g_hash_table_insert(probes, g_steal_pointer(&id),
					    (char *)listings_list(listings, name->data));
	}
	return probes;
}

bool lost_tenants_find(struct store *store, const struct scope *scope, struct report *report,
		       GError **error)
{
	g_autoptr(Accounts) accounts = NULL;
	g_autoptr(GArray) deleted_accounts =
		accounts_refresh(&accounts, error)
			? deleted_accounts_read(store, scope, accounts, error)
			: NULL;

	if (!deleted_accounts)
		return false;

	g_autoptr(GHashTable) absent = absent_find(report->listings, scope, accounts);
	g_autoptr(GHashTable) is_deleted = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GList) ids = g_list_sort(g_hash_table_get_keys(absent), (GCompareFunc)strcmp);
	for (guint i = 0; i < deleted_accounts->len; i++)
		g_hash_table_add(is_deleted, DELETED_ACCOUNT_AT(deleted_accounts, i)->id);
	report_add_lost(report, NULL, NULL);
	for (const GList *id = ids; id; id = id->next) {
		bool was_here = g_hash_table_contains(is_deleted, id->data);

		if (!was_here && !history_was_removed(store, id->data, 0, &was_here, error))
			return false;
		if (was_here)
			report_add_lost(report, id->data, g_hash_table_lookup(absent, id->data));
	}
	return true;
}
