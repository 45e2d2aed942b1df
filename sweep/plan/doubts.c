#include "sweep/plan/doubts.h"

#include "snapshot/kinds/inventory.h"

struct doubts *doubts_new(void)
{
	struct doubts *doubts = g_new0(struct doubts, 1);

	doubts->exact = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return doubts;
}

static void round_forget(struct doubts *doubts)
{
	g_clear_pointer(&doubts->near, near_names_free);
	g_clear_pointer(&doubts->near_fields, near_names_free);
	g_clear_pointer(&doubts->fields, g_hash_table_unref);
	g_clear_pointer(&doubts->unchecked, g_free);
	g_clear_pointer(&doubts->failure, g_free);
}

void doubts_free(struct doubts *doubts)
{
	round_forget(doubts);
	g_clear_pointer(&doubts->accounts, accounts_free);
	g_hash_table_unref(doubts->exact);
	g_free(doubts);
}

/* The listed or printed names that are the id or account name of an agent on the host. */
static GPtrArray *present_names(struct doubts *doubts, const struct listings *listings,
				const struct scope *scope, GError **error)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GList) listed = g_list_concat(g_hash_table_get_keys(listings->listed),
						g_hash_table_get_keys(doubts->fields));

	if (!accounts_refresh(&doubts->accounts, error))
		return NULL;

	g_auto(HostView) host_view = { .scope = scope, .accounts = doubts->accounts };
	for (const GList *each = listed; each; each = each->next) {
		g_autoptr(Agent) agent = NULL;

		if (!inventory_look_up(&host_view, each->data, &agent, error))
			return NULL;
		if (agent)
			g_ptr_array_add(names, g_strdup(each->data));
	}
	return g_steal_pointer(&names);
}

static char *result_doubt(const struct probe_result *result, const GPtrArray *present)
{
	if (result->failure || result->retired || !result->listing->unchecked_line)
		return NULL;
	for (guint i = 0; i < present->len; i++)
		if (g_hash_table_contains(result->listing->ids, present->pdata[i]))
			return NULL;
	return g_strdup_printf(
		"probe %s answered \"%s\", which names no agent on this host and may "
		"be no list; mend its daemon, or add `match`, `total` or `empty`",
		result->name, result->listing->unchecked_line);
}

static GHashTable *unlisted_fields(const struct listings *listings)
{
	GHashTable *all = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < listings->results->len; i++) {
		const struct probe_result *result = listings->results->pdata[i];
		GHashTableIter fields;
		void *field;

		g_hash_table_iter_init(&fields, result->listing->fields);
		while (g_hash_table_iter_next(&fields, &field, NULL))
			if (!listings_list(listings, field))
				g_hash_table_add(all, g_strdup(field));
	}
	return all;
}

void doubts_update(struct doubts *doubts, const struct listings *listings,
		   const struct scope *scope)
{
	g_autoptr(GError) error = NULL;

	round_forget(doubts);
	/* A failed probe keeps everybody, and may have failed for the size of its answer. */
	if (listings->failed || g_hash_table_size(listings->listed) == 0)
		return;

	doubts->fields = unlisted_fields(listings);

	g_autoptr(GPtrArray) present = present_names(doubts, listings, scope, &error);
	if (!present) {
		doubts->failure = g_strdup(error->message);
		return;
	}
	for (guint i = 0; i < present->len; i++)
		g_hash_table_add(doubts->exact, g_strdup(present->pdata[i]));
	doubts->near = near_names_new(listings->listed, doubts->exact);
	doubts->near_fields = near_words_new(doubts->fields, doubts->exact);
	for (guint i = 0; i < listings->results->len && !doubts->unchecked; i++) {
		const struct probe_result *result = listings->results->pdata[i];

		if (result->round == listings->round)
			doubts->unchecked = result_doubt(result, present);
	}
}

struct wants doubts_find_wants(const struct doubts *doubts, const struct listings *listings,
			       const char *id, const char *user)
{
	struct wants wants = { listings_list(listings, id), listings_mention(listings, id), NULL };

	if (!wants.lister)
		wants.lister = listings_list(listings, user);
	if (!wants.mentioner)
		wants.mentioner = listings_mention(listings, user);
	if (doubts && doubts->near)
		wants.near_name = near_names_find(doubts->near, id, user);
	if (doubts && doubts->near && !wants.near_name)
		wants.near_name = near_names_find(doubts->near_fields, id, user);
	return wants;
}

bool doubts_may_be_listed(const struct doubts *doubts, const struct listings *listings,
			  const char *id, const char *user)
{
	const struct wants wants = doubts_find_wants(doubts, listings, id, user);

	return wants.lister || wants.mentioner || wants.near_name || listings->failed ||
	       (doubts && doubts->failure);
}

char *doubts_describe_near(const struct listings *listings, const char *name, const char *id)
{
	const char *probe = listings_list(listings, name);

	return g_strdup_printf("probe %s lists \"%.300s\", which could mean \"%s\"; have it print "
			       "whole ids, or mend `match`",
			       probe ? probe : listings_print(listings, name), name, id);
}
