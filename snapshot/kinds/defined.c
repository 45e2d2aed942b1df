#include "snapshot/kinds/defined.h"

#include "policy/base/fault.h"
#include "snapshot/kinds/neighbours.h"

static enum daemon_state always_runs(G_GNUC_UNUSED guint position, G_GNUC_UNUSED const void *data)
{
	return DAEMON_RUNS;
}

void defined_list(struct listings *lists, const struct scope *scope, enum listings_tries tries,
		  gint64 deadline_ms)
{
	g_autoptr(GPtrArray) probes = g_ptr_array_new();

	for (guint i = 0; i < scope->definitions->len; i++)
		g_ptr_array_add(probes, (void *)&DEFINITION_AT(scope, i)->list);
	listings_ask(lists, probes, tries, deadline_ms, always_runs, NULL);
}

const struct probe_result *defined_result(const struct listings *lists,
					  const struct definition *definition)
{
	for (guint i = 0; lists && i < lists->results->len; i++) {
		const struct probe_result *result = lists->results->pdata[i];

		if (result->round == lists->round &&
		    g_str_equal(result->name, definition->list.name))
			return result;
	}
	return NULL;
}

char *defined_snapshot_id(const char *label, const char *name)
{
	return g_strconcat("part:", label, ":", name, NULL);
}

void defined_snapshot(const struct scope *scope, gint64 deadline_ms, GPtrArray *ids)
{
	g_autoptr(Listings) lists = listings_new();

	if (scope->definitions->len > 0)
		defined_list(lists, scope, LISTINGS_ONE_TRY, deadline_ms);
	for (guint i = 0; i < lists->results->len; i++) {
		const struct probe_result *result = lists->results->pdata[i];
		g_autoptr(GList) names = g_hash_table_get_keys(result->listing->ids);

		for (const GList *name = names; name; name = name->next)
			g_ptr_array_add(ids, defined_snapshot_id(result->name, name->data));
	}
}

/* Any definition may spell it, since there is no telling whether two list the same things. */
static bool is_shared(struct host_view *host_view, const char *id, const char *name)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	for (guint i = 0; i < host_view->scope->definitions->len; i++)
		g_ptr_array_add(names, DEFINITION_AT(host_view->scope, i)->name);
	return neighbours_share(host_view, id, names, name);
}

static enum answer is_there(const struct listings *lists, const struct definition *definition,
			    const char *name, GError **error)
{
	const struct probe_result *result = defined_result(lists, definition);
	const struct probe *list = &definition->list;

	if (!result || result->failure) {
		fault(error, "the list of part %s failed: %s; see `sweepsafe doctor`", list->name,
		      result ? result->failure : "it was not run");
		return ANSWER_UNKNOWN;
	}
	if (g_hash_table_contains(result->listing->ids, name))
		return ANSWER_YES;
	if (list->match || !g_hash_table_contains(result->listing->fields, name))
		return ANSWER_NO;
	fault(error,
	      "the list of part %s has %s, but not as a line's first word; add `match` at %s",
	      list->name, name, list->origin);
	return ANSWER_UNKNOWN;
}

static bool definition_observe(struct host_view *host_view, enum part_kind kind,
			       const struct definition *definition, const char *id, GArray *found,
			       GError **error)
{
	g_autofree char *name = scope_fill(definition->name, id, -1);
	const char *label = g_intern_string(definition->list.name);
	enum answer there = is_there(host_view->part_lists, definition, name, error);

	if (there != ANSWER_YES)
		return there == ANSWER_NO;
	if (name[0] == '-')
		return fault(error,
			     "a command could take the %s %s for an option; remove it by hand",
			     label, name);
	if (!is_shared(host_view, id, name))
		parts_put(found, &(struct part){ .kind = kind, .label = label, .name = name });
	else if (host_view->notes)
		g_ptr_array_add(host_view->notes,
				g_strdup_printf("the %s %s stays, since it could be another "
						"agent's than %s's",
						label, name, id));
	return true;
}

OBSERVER(defined_observe)
{
	for (guint i = 0; i < host_view->scope->definitions->len; i++)
		if (!definition_observe(host_view, kind, DEFINITION_AT(host_view->scope, i),
					subject->id, found, error))
			return false;
	return true;
}
