#include "sweep/commands/outer_runs.h"

#include "policy/base/text.h"
#include "sweep/lane/lane.h"

#include <unistd.h>

static void lines_add(GPtrArray *all, char *const *lines)
{
	for (; lines && *lines; lines++)
		text_add_line(all, "%s", *lines);
}

/* sudo strips the variables, so the callers' count too. */
char **outer_runs_protect(struct store *store, char *const *own)
{
	g_autoptr(GArray) callers = process_ancestry(getpid());
	g_autoptr(GPtrArray) runs = runs_unclosed(store, NULL);
	g_autoptr(GHashTable) named = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GPtrArray *all = g_ptr_array_new();

	lines_add(all, own);
	for (guint i = 0; i < callers->len; i++) {
		g_auto(GStrv) environment =
			process_strings(g_array_index(callers, struct process, i).pid, "environ");
		const char *run = g_environ_getenv(environment, "SWEEPSAFE_RUN");
		const char *lane = g_environ_getenv(environment, "SWEEPSAFE_DIR");
		/* Another user's run is in another database. */
		g_auto(GStrv) lines = lane ? lane_read_protect(lane) : NULL;

		lines_add(all, lines);
		if (run)
			g_hash_table_add(named, g_strdup(run));
	}
	for (guint i = 0; runs && i < runs->len; i++) {
		const struct run *run = runs->pdata[i];

		if (g_hash_table_contains(named, run->id) ||
		    (run->name && g_hash_table_contains(named, run->name)) ||
		    process_is_among(&run->owner, callers))
			lines_add(all, run->protect);
	}
	if (all->len > 0)
		g_ptr_array_add(all, NULL);
	return (char **)g_ptr_array_free(all, all->len == 0);
}
