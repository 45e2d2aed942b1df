#include "sweep/plan/stray_proof.h"

#include "policy/base/clock.h"
#include "policy/base/descriptor.h"
#include "snapshot/engine/sorts.h"
#include "snapshot/host/account_rows.h"
#include "snapshot/host/place.h"
#include "snapshot/host/stamp.h"
#include "snapshot/store/history.h"

#include <fcntl.h>

static bool is_watched_still(const struct stray_proof *proof)
{
	return proof->proof->watcher >= LINK_DRAINED;
}

/* Pids, and the numbers of whatever else lives in memory, mean nothing elsewhere. */
static bool is_where_it_ran(const struct request *request)
{
	return g_strcmp0(request->run->boot_id, store_boot_id(request->store)) == 0 &&
	       request->run->pid_space == process_pid_space();
}

GHashTable *stray_proof_find_unwritten(const struct request *request)
{
	GHashTable *paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GPtrArray) files = traces_of_run(request->store, request->run, TRACE_FILES, NULL);

	for (guint i = 0; files && i < files->len; i++) {
		const struct trace *file = files->pdata[i];
		struct statx status;

		if (place_stat_target(AT_FDCWD, file->name, &status) &&
		    (gint64)status.stx_ino == file->last_read.inode &&
		    place_time_ns(status.stx_ctime) == file->last_read.changed_ns)
			g_hash_table_add(paths, g_strdup(file->name));
	}
	return paths;
}

static bool is_in_snapshot(const struct request *request, const char *id)
{
	g_autoptr(GArray) parts = NULL;

	return !runs_snapshot_find(request->store, request->run, id, &parts, NULL) || parts;
}

bool stray_proof_rules_out(const struct stray_proof *proof, enum part_kind kind, const char *key)
{
	const struct request *request = proof->request;
	g_autofree char *id = stray_id(kind, key);
	g_autoptr(Trace) trace = NULL;

	if (!listers[kind]->dated && is_in_snapshot(request, id))
		return true;
	return listers[kind]->wholly_traced && is_watched_still(proof) &&
	       request->run->watch == WATCH_SOUND &&
	       traces_find(request->store, request->run, kinds[kind].name, key, &trace, NULL) &&
	       !trace;
}

static bool stamp_fits(const struct trace *trace, const struct part *part)
{
	return resource_id_is_same(&trace->id, &part->id);
}

/* Once the watch has ended, a name and a number may have been given out again. A date has not. */
static bool is_dated(const struct trace *trace, const struct part *part)
{
	return trace->id.stamp.generation && part->id.stamp.generation;
}

/* Its home is known to be the run's, and was made with this very row. */
static bool row_is_unchanged(const struct stray *stray, const struct trace *trace)
{
	g_autoptr(AccountFiles) files =
		parts_with(stray->agent->parts, IS_HOME) ? account_files_read_public(NULL) : NULL;
	const char *row = files ? row_named(files, FILE_PASSWD, stray->key) : NULL;

	return row && g_str_hash(row) == trace->row.hash;
}

static bool outlasts_watch(const struct stray_proof *proof, const struct stray *stray,
			   const struct trace *trace)
{
	const char *file = listers[stray->kind]->kept_in;

	if (is_watched_still(proof))
		return true;
	if (file)
		return g_hash_table_contains(proof->unwritten, file) ||
		       row_is_unchanged(stray, trace);
	return is_dated(trace, PART_AT(stray->agent->parts, 0)) &&
	       (kind_is_path(stray->kind) || stray->traced_at || is_where_it_ran(proof->request));
}

/* The name "" asks whether events were lost. */
static char *gap_describe(const struct request *request, const char *name, const char *otherwise)
{
	g_autoptr(Trace) gap = NULL;

	if (!traces_find(request->store, request->run, TRACE_GAP, name, &gap, NULL) || !gap)
		return g_strdup(otherwise);
	return gap->mark ? g_strconcat("the run made it, but may not be alone in it: ", gap->mark,
				       NULL)
			 : g_strconcat(otherwise, "; the run's watcher lost events", NULL);
}

bool stray_proof_lost_events(const struct request *request)
{
	g_autoptr(Trace) gap = NULL;

	return traces_find(request->store, request->run, TRACE_GAP, "", &gap, NULL) && gap;
}

/* `holds` is whether the trace would still tell, were the watch over. */
static enum maker trace_weigh(const struct stray_proof *proof, const struct trace *trace,
			      const struct part *part, bool holds, char **why)
{
	bool fits = trace && stamp_fits(trace, part);

	if (fits && trace->by_other && !trace->by_run)
		return MAKER_OTHER;
	if (!fits || !trace->by_run)
		*why = gap_describe(proof->request, "", "nobody was seen to make it");
	else if (trace->by_other)
		*why = gap_describe(proof->request, trace->name,
				    "another process had a hand in it as well as the run");
	else if (!is_watched_still(proof) && !holds)
		*why = g_strdup("it may have been made again since the run's watcher ended");
	if (*why || !trace)
		return MAKER_UNKNOWN;
	return peers_contest_stray(proof->proof->peers, proof->request, trace->kind, trace->name,
				   why) == ANSWER_NO
		       ? MAKER_RUN
		       : MAKER_PEER;
}

/* The trace of the path, or of the nearest directory above it that has one. */
static bool root_find(const struct request *request, const char *real, struct trace **trace,
		      GError **error)
{
	g_autofree char *path = g_strdup(real);

	for (char *slash; !*trace && (slash = strrchr(path, '/')); *slash = '\0')
		if (!traces_find(request->store, request->run, TRACE_TMP, path, trace, error) ||
		    (!*trace &&
		     !traces_find(request->store, request->run, TRACE_HOME, path, trace, error)))
			return false;
	return true;
}

bool stray_proof_is_own_path(const struct stray_proof *proof, const char *real)
{
	for (guint i = 0; i < proof->own_paths->len; i++)
		if (place_is_within(real, proof->own_paths->pdata[i]))
			return true;
	return false;
}

void stray_proof_date_watch(const struct stray_proof *proof, struct stray_view *stray_view)
{
	const struct request *request = proof->request;
	gint64 started_ns = request->run->started_wall_ms * NS_PER_MS;
	g_autoptr(Trace) trace = NULL;

	stray_view->seen_wall_ns = stray_view->until_wall_ns = 0;
	if (is_watched_still(proof))
		return;
	traces_find(request->store, request->run, TRACE_WATCH, "", &trace, NULL);
	stray_view->seen_wall_ns = MAX(trace ? trace->watch.seen_ns : 0, started_ns);
	stray_view->until_wall_ns = trace ? trace->watch.until_ns : started_ns;
}

static enum maker root_weigh(const struct stray_proof *proof, const char *real,
			     const struct trace *root, char **why)
{
	if (stray_proof_is_own_path(proof, real))
		return MAKER_RUN;

	g_autofree char *id = root ? g_strconcat(root->kind, ":", root->name, NULL) : NULL;
	AUTO_FD int parent_fd = root ? place_open_parent(root->name) : -1;
	struct part part = { .kind = kind_with(IS_HOME) };
	if (parent_fd >= 0 && !is_in_snapshot(proof->request, id) &&
	    part_stamp_beneath(&part, parent_fd, place_name(root->name)) == ANSWER_YES)
		return trace_weigh(proof, root, &part, is_dated(root, &part), why);
	*why = g_strdup_printf("%s is in nothing that the run made", real);
	return MAKER_UNKNOWN;
}

/* What else has to hold of a stray that the run made. NULL if it does. */
static char *remaining_flaw(const struct stray_proof *proof, const struct stray *stray)
{
	const struct request *request = proof->request;
	const struct part *home =
		stray->agent->user ? parts_with(stray->agent->parts, IS_HOME) : NULL;
	g_autoptr(Trace) trace = NULL;
	g_autofree char *why = NULL;

	if (home && !(root_find(request, home->name, &trace, NULL) &&
		      root_weigh(proof, home->name, trace, &why) == MAKER_RUN))
		return g_strdup_printf("its home %s is not proved to be the run's alone",
				       home->name);
	if (stray->mount_id && !is_watched_still(proof) &&
	    !(traces_find(request->store, request->run, TRACE_MOUNT, stray->key, &trace, NULL) &&
	      trace && trace->mount_id == stray->mount_id && is_where_it_ran(request)))
		return g_strdup("it may have been mounted since the run's watcher ended");
	return NULL;
}

/* An id never comes again. A volume's name does, so its directory must be the same one too. */
static enum maker proxy_weigh(const struct stray *stray, const struct trace *trace, char **why)
{
	if (trace && (sort_named(trace->kind) != SORT_VOLUME ||
		      stamp_fits(trace, PART_AT(stray->agent->parts, 0))))
		return MAKER_RUN;
	*why = g_strdup("not made through the run's proxy; sudo and `env -i` drop DOCKER_HOST");
	return MAKER_UNKNOWN;
}

static enum maker maker_find(const struct stray_proof *proof, const struct stray *stray,
			     const struct trace *trace, char **why)
{
	if (stray->by_proxy)
		return proxy_weigh(stray, trace, why);
	if (stray->rests_on)
		return root_weigh(proof, stray->rests_on, trace, why);
	return trace_weigh(proof, trace, PART_AT(stray->agent->parts, 0),
			   trace && outlasts_watch(proof, stray, trace), why);
}

enum maker stray_proof_weigh(const struct stray_proof *proof, const struct stray *stray,
			     struct trace **trace, char **why)
{
	const struct request *request = proof->request;
	g_autoptr(GError) error = NULL;
	bool undone = false;

	/* The proxy needs no watcher. But an owner's other jobs would have its variable too. */
	*why = stray->by_proxy && request->run->watch != WATCH_SHARED
		       ? NULL
		       : proof_flaw(proof->proof, request);
	if (*why)
		return MAKER_UNKNOWN;
	if (!(stray->rests_on ? root_find(request, stray->rests_on, trace, &error)
			      : traces_find(request->store, request->run, kinds[stray->kind].name,
					    stray->traced_at ? stray->traced_at : stray->key, trace,
					    &error)) ||
	    !history_was_undone(request->store, stray->agent->id, request->run->started_ms, &undone,
				&error) ||
	    undone) {
		*why = g_strdup(error ? error->message : "put back after a removal");
		return MAKER_UNKNOWN;
	}

	enum maker maker = maker_find(proof, stray, *trace, why);
	if (maker == MAKER_RUN && (*why = remaining_flaw(proof, stray)))
		return MAKER_UNKNOWN;
	if (maker == MAKER_RUN)
		*why = proof_origin(request);
	return maker;
}

GArray *stray_proof_processes(const struct stray_proof *proof, GError **error)
{
	const struct request *request = proof->request;
	g_autoptr(GArray) processes = g_array_new(false, false, sizeof(struct process));
	g_autofree char *flaw = proof_flaw(proof->proof, request);
	g_autoptr(GPtrArray) traces =
		traces_of_run(request->store, request->run, TRACE_PROCESS, error);

	for (guint i = 0; traces && !flaw && is_where_it_ran(request) && i < traces->len; i++) {
		const struct trace *trace = traces->pdata[i];
		struct process process;

		if (trace_find_process(trace, &process))
			g_array_append_val(processes, process);
	}
	return traces ? g_steal_pointer(&processes) : NULL;
}

bool stray_proof_adopt(const struct stray_proof *proof, GError **error)
{
	const struct request *request = proof->request;

	if (is_watched_still(proof))
		return true;

	g_autoptr(GArray) known = stray_proof_processes(proof, error);
	if (!known || known->len == 0)
		return known;

	g_autoptr(GArray) later = process_descendants_of_any(known);
	store_begin(request->store);
	for (guint i = 0; i < later->len; i++) {
		const struct process *process = &g_array_index(later, struct process, i);
		g_autofree char *name = g_strdup_printf("%d", process->pid);
		g_autoptr(Trace) trace = trace_new(TRACE_PROCESS, name);

		trace->id.process.start_ms = process->start_ms;
		trace->by_run = true;
		traces_save(request->store, request->run, trace);
	}
	return store_commit(request->store, error);
}
