#include "snapshot/kinds/neighbours.h"

#include "snapshot/kinds/inventory.h"

#include <fnmatch.h>

char *neighbours_glob(const char *text, const char *id, gint64 uid)
{
	g_autoptr(GString) literal = g_string_new(NULL);

	for (; *id; id++)
		g_string_append_printf(literal, "%s%c", strchr("*?[\\", *id) ? "\\" : "", *id);
	return scope_fill(text, literal->str, uid);
}

bool neighbours_include(struct host_view *host_view, const char *id)
{
	g_autoptr(Agent) agent = inventory_observe(host_view, id, NULL);

	return !agent || agent->parts->len > 0 || g_hash_table_contains(host_view->listed, id) ||
	       (agent->user && g_hash_table_contains(host_view->listed, agent->user));
}

static bool fits_another(struct host_view *host_view, const char *own_id, const char *text,
			 const char *name, size_t start)
{
	g_autoptr(GString) any_uid = g_string_new(text);

	g_string_replace(any_uid, "{uid}", "[0-9]*", 0);
	for (size_t end = start + 1; end <= strlen(name); end++) {
		g_autofree char *id = g_strndup(name + start, end - start);
		g_autofree char *glob = neighbours_glob(any_uid->str, id, -1);

		if (!g_str_equal(id, own_id) && fnmatch(glob, name, 0) == 0 &&
		    scope_allows_id(host_view->scope, id) && neighbours_include(host_view, id))
			return true;
	}
	return false;
}

bool neighbours_share(struct host_view *host_view, const char *id, const GPtrArray *texts,
		      const char *name)
{
	for (guint i = 0; i < texts->len; i++) {
		const char *text = texts->pdata[i];
		size_t fixed = strcspn(text, "{*?[\\");
		/* After a glob or a uid, the id may start anywhere. */
		size_t last = g_str_has_prefix(text + fixed, "{id}") ? fixed : strlen(name);

		if (!strstr(text, "{id}") || strncmp(text, name, fixed) != 0)
			continue;
		for (size_t start = fixed; start <= last; start++)
			if (fits_another(host_view, id, text, name, start))
				return true;
	}
	return false;
}
