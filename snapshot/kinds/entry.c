/* The files and directories that the scope's patterns name. */
#include "snapshot/kinds/observer.h"

OBSERVER(entry_observe)
{
	bool read = true;

	for (guint i = 0; i < host_view->scope->patterns->len; i++) {
		const struct pattern *pattern = host_view->scope->patterns->pdata[i];

		if (pattern->kind != kind)
			continue;

		g_autofree char *name =
			g_strconcat(pattern->prefix, subject->id, pattern->suffix, NULL);
		g_autofree char *id = NULL;
		if (scope_match_entry(host_view->scope, pattern->directory, name, &id) == pattern)
			read &= host_view_entry(host_view, kind, pattern->directory, name, found,
						read ? error : NULL);
	}
	return read;
}
