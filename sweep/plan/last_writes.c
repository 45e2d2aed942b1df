#include "sweep/plan/last_writes.h"

#include "policy/base/clock.h"
#include "snapshot/host/open_files.h"
#include "snapshot/host/place.h"
#include "snapshot/store/traces.h"

#include <fcntl.h>

static void holdings_add(void *pid, G_GNUC_UNUSED void *same, void *data)
{
	const struct stray_view *stray_view = data;
	GHashTable *inodes = stray_view->held_inodes;
	const GArray *files =
		open_files_of(host_view_open_files(stray_view->host_view), GPOINTER_TO_INT(pid));
	g_autofree char *link = g_strdup_printf("/proc/%d/cwd", GPOINTER_TO_INT(pid));
	struct statx status;

	for (guint i = 0; i < files->len; i++)
		if (OPEN_FILE_AT(files, i)->type == S_IFREG && OPEN_FILE_AT(files, i)->writes)
			g_hash_table_add(inodes, GSIZE_TO_POINTER(OPEN_FILE_AT(files, i)->inode));
	if (place_stat_target(AT_FDCWD, link, &status))
		g_hash_table_add(inodes, GSIZE_TO_POINTER(status.stx_ino));
}

void last_writes_load(struct stray_view *stray_view, const struct request *request)
{
	g_clear_pointer(&stray_view->held_inodes, g_hash_table_unref);
	g_clear_pointer(&stray_view->accounted, g_hash_table_unref);
	if (!stray_view->until_wall_ns)
		return;

	g_autoptr(GPtrArray) traces =
		traces_of_run(request->store, request->run, TRACE_ACCOUNTED, NULL);
	stray_view->held_inodes = g_hash_table_new(NULL, NULL);
	g_hash_table_foreach(stray_view->own_pids, holdings_add, stray_view);
	stray_view->accounted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	for (guint i = 0; traces && i < traces->len; i++) {
		const struct trace *trace = traces->pdata[i];

		g_hash_table_insert(
			stray_view->accounted, g_strdup(trace->name),
			g_memdup2(&trace->watch.until_ns, sizeof trace->watch.until_ns));
	}
}

GPtrArray *last_writes_expect(struct stray_view *stray_view, const struct request *request)
{
	static const char *const trace_kinds[] = { TRACE_TMP, TRACE_HOME, TRACE_IPC };
	GPtrArray *names =
		stray_view->until_wall_ns ? g_ptr_array_new_with_free_func(g_free) : NULL;

	for (size_t k = 0; names && k < G_N_ELEMENTS(trace_kinds); k++) {
		g_autoptr(GPtrArray) traces =
			traces_of_run(request->store, request->run, trace_kinds[k], NULL);

		for (guint i = 0; traces && i < traces->len; i++) {
			const struct trace *trace = traces->pdata[i];
			g_autofree char *why = NULL;

			if (trace->by_run && !trace->by_other &&
			    (g_path_is_absolute(trace->name)
				     ? stray_path_holds_anothers(stray_view, trace->name, &why)
				     : stray_segment_was_anothers(stray_view, trace->name, &why)) ==
				    ANSWER_NO)
				g_ptr_array_add(names, g_strdup(trace->name));
		}
	}
	return names;
}

void last_writes_account(const GPtrArray *names, const struct request *request)
{
	if (!names || names->len == 0)
		return;
	store_begin(request->store);
	for (guint i = 0; i < names->len; i++) {
		g_autoptr(Trace) trace = trace_new(TRACE_ACCOUNTED, names->pdata[i]);

		trace->watch.until_ns = clock_read_ns(CLOCK_REALTIME);
		traces_save(request->store, request->run, trace);
	}
	/* Without the record they only stay. */
	store_commit(request->store, NULL);
}
