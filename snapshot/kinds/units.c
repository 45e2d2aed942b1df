#include "snapshot/kinds/units.h"

#include "policy/base/fault.h"
#include "snapshot/host/logind.h"
#include "snapshot/kinds/neighbours.h"

#include <fnmatch.h>

#define LIST_LIMIT_BYTES ((size_t)16 << 20)
#define STATUS_NOT_LOADED 5

bool units_call(const char *verb, const GPtrArray *names, struct child *child, GError **error)
{
	g_autofree char *line = g_strdup_printf(
		"systemctl --no-ask-password --no-pager --no-legend --plain --full --all %s --",
		verb);
	g_auto(GStrv) words = g_strsplit(line, " ", -1);
	g_autoptr(GPtrArray) argv = g_ptr_array_new();
	g_autoptr(GError) cause = NULL;

	for (char **word = words; *word; word++)
		g_ptr_array_add(argv, *word);
	for (guint i = 0; i < names->len; i++)
		g_ptr_array_add(argv, names->pdata[i]);
	g_ptr_array_add(argv, NULL);
	child->argv = (const char *const *)argv->pdata;
	child->disposable = true;
	return child_run(child, &cause) || child->status == STATUS_NOT_LOADED ||
	       fault(error, "systemctl %s %s", verb, cause->message);
}

static const GPtrArray *loaded_units(struct host_view *host_view, GError **error)
{
	GPtrArray *loaded = host_view->units;
	g_autoptr(GString) listing = g_string_new(NULL);
	struct child child = { .deadline_ms = host_view->deadline_ms,
			       .output = listing,
			       .output_limit_bytes = LIST_LIMIT_BYTES };

	if (loaded || !units_call("list-units", &(GPtrArray){ 0 }, &child, error))
		return loaded;
	loaded = g_ptr_array_new_with_free_func(g_free);
	for (char *rest = listing->str, *line; (line = strsep(&rest, "\n"));) {
		line += strspn(line, " ");
		g_ptr_array_add(loaded, g_strndup(line, strcspn(line, " ")));
	}
	host_view->units = loaded;
	return loaded;
}

OBSERVER(unit_observe)
{
	static const char *const managers[] = { UNIT_USER_MANAGER,
						"user-runtime-dir@{uid}.service" };
	const GPtrArray *texts = host_view->scope->units;

	if (!systemd_runs())
		return true;
	for (guint i = 0; i < texts->len; i++) {
		bool is_glob = strpbrk(texts->pdata[i], "*?[") || strpbrk(subject->id, "*?[");
		g_autofree char *name = (is_glob ? neighbours_glob : scope_fill)(
			texts->pdata[i], subject->id, subject->uid);
		/* Matched here, since systemctl's globs have no way to quote a character. */
		const GPtrArray *loaded = name && is_glob ? loaded_units(host_view, error) : NULL;

		if (name && is_glob && !loaded)
			return false;
		if (name && !is_glob)
			found_add(found, kind, name);
		for (guint j = 0; loaded && j < loaded->len; j++)
			if (fnmatch(name, loaded->pdata[j], 0) == 0)
				found_add(found, kind, loaded->pdata[j]);
	}
	for (guint i = found->len; i-- > 0;)
		if (neighbours_share(host_view, subject->id, texts, PART_AT(found, i)->name))
			g_array_remove_index(found, i);
	for (size_t i = 0; subject->uid >= 0 && i < G_N_ELEMENTS(managers); i++) {
		g_autofree char *name = scope_fill(managers[i], "", subject->uid);

		found_add(found, kind, name);
	}
	return true;
}
