#include "sweep/plan/stray_planner.h"

#include "policy/base/clock.h"
#include "policy/base/fault.h"
#include "policy/base/text.h"
#include "snapshot/host/place.h"
#include "snapshot/proxy/control.h"
#include "snapshot/store/engine_objects.h"
#include "sweep/plan/engine_lists.h"
#include "sweep/plan/engine_proof.h"
#include "sweep/plan/job_end.h"
#include "sweep/plan/job_log.h"
#include "sweep/plan/last_writes.h"
#include "sweep/plan/namesakes.h"
#include "sweep/plan/services.h"
#include "sweep/plan/stray_facts.h"

#include <unistd.h>

#define LARGEST_BATCH 1000

struct stray_planner {
	const struct stray_setting *setting;
	struct stray_sources sources;
	struct host_view host_view;
	struct engines engines;
	struct peers peers;
	struct proof proof;
	GArray *ancestors;
	GArray *readers;      /* struct process: those that were left to end with their writers */
	GPtrArray *untouched; /* see last_writes_expect() */
	GHashTable *planned;  /* ids */
	GHashTable *cases;    /* an entry of the latest plan to its case */
	bool found_any;	      /* the latest plan had something to weigh */
};

static void case_free(void *data)
{
	struct stray_case *one = data;

	stray_free(one->stray);
	g_clear_pointer(&one->trace, trace_free);
	g_free(one);
}

static GHashTable *names_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

struct stray_planner *stray_planner_new(const struct stray_setting *setting)
{
	const struct request *request = setting->request;
	struct stray_planner *planner = g_new0(struct stray_planner, 1);

	planner->setting = setting;
	planner->host_view =
		(struct host_view){ .scope = request->scope, .deadline_ms = request->deadline_ms };
	engine_lists_open(&planner->engines, request);
	planner->ancestors = process_ancestry(getpid());
	planner->peers.silent = names_new();
	planner->proof =
		(struct proof){ &planner->peers, planner->ancestors, setting->notes, LINK_SILENT };
	planner->readers = g_array_new(false, false, sizeof(struct process));
	planner->planned = names_new();
	planner->cases = g_hash_table_new_full(NULL, NULL, NULL, case_free);
	planner->sources = (struct stray_sources){
		.stray_view = { .host_view = &planner->host_view,
				.engines = &planner->engines,
				.since_boot_ms =
					request->run->started_ms - store_boot_ms(request->store),
				.since_wall_ms = request->run->started_wall_ms,
				.going = names_new(),
				.insiders = g_hash_table_new(NULL, NULL),
				.own_pids = g_hash_table_new(NULL, NULL) },
		.proof = { request, &planner->proof, setting->own_paths,
			   stray_proof_find_unwritten(request) },
		.guards = { .store = request->store,
			    .live = setting->live,
			    .host_view = &planner->host_view,
			    .ancestors = planner->ancestors },
		.process_guards = { .globs = request->run->protect,
				    .any_glob = true,
				    .host_view = &planner->host_view,
				    .makers = setting->makers,
				    .store = request->store,
				    .run = request->run },
	};
	planner->sources.engine_use =
		(struct engine_use){ .request = request,
				     .stray_view = &planner->sources.stray_view,
				     .process_guards = &planner->sources.process_guards,
				     .records = setting->records };
	engine_use_init(&planner->sources.engine_use);
	planner->sources.guards.going = planner->sources.stray_view.going;
	return planner;
}

static void processes_forget(struct stray_sources *sources)
{
	g_clear_pointer(&sources->spared, g_hash_table_unref);
	g_clear_pointer(&sources->process_guards.log_readers, g_hash_table_unref);
	g_clear_pointer(&sources->process_guards.owners, g_hash_table_unref);
	g_clear_pointer(&sources->needed_paths, g_ptr_array_unref);
	g_clear_pointer(&sources->served_paths, g_hash_table_unref);
	g_hash_table_remove_all(sources->stray_view.insiders);
	g_hash_table_remove_all(sources->stray_view.own_pids);
}

void stray_planner_free(struct stray_planner *planner)
{
	struct stray_sources *sources = &planner->sources;

	processes_forget(sources);
	g_hash_table_unref(sources->stray_view.going);
	g_hash_table_unref(sources->stray_view.insiders);
	g_hash_table_unref(sources->stray_view.own_pids);
	g_hash_table_unref(sources->proof.unwritten);
	g_clear_pointer(&sources->guards.linked_homes, g_hash_table_unref);
	g_free(sources->broken);
	engine_use_clear(&sources->engine_use);
	engines_clear(&planner->engines);
	host_view_clear(&planner->host_view);
	g_clear_pointer(&planner->host_view.accounts, accounts_free);
	g_hash_table_unref(planner->peers.silent);
	g_clear_pointer(&planner->peers.live, g_ptr_array_unref);
	g_array_unref(planner->ancestors);
	g_array_unref(planner->readers);
	g_clear_pointer(&planner->untouched, g_ptr_array_unref);
	g_clear_pointer(&sources->stray_view.held_inodes, g_hash_table_unref);
	g_clear_pointer(&sources->stray_view.accounted, g_hash_table_unref);
	g_hash_table_unref(planner->planned);
	g_hash_table_unref(planner->cases);
	g_free(planner);
}

static bool host_view_renew(struct stray_planner *planner, GError **error)
{
	struct live_config *live = planner->setting->live;
	bool changed = false;
	bool read = live_config_refresh(live, &changed, error);

	planner->sources.process_guards.config = live->config;
	planner->sources.stray_view.min_uid = live->config->policy.min_uid;
	host_view_reset(&planner->host_view);
	return read && accounts_refresh(&planner->host_view.accounts, error);
}

static void engines_renew(struct stray_planner *planner)
{
	engines_forget(&planner->engines);
	engine_peers_forget(&planner->sources.engine_use.peers);
}

static GHashTable *owners_find(const struct request *request, GError **error)
{
	g_autoptr(GPtrArray) runs = runs_unclosed(request->store, error);
	GHashTable *pids = runs ? g_hash_table_new(NULL, NULL) : NULL;

	for (guint i = 0; runs && i < runs->len; i++) {
		const struct run *run = runs->pdata[i];

		if (run->serial != request->run->serial && run_is_live(request->store, run))
			g_hash_table_add(pids, GINT_TO_POINTER(run->owner.pid));
	}
	return pids;
}

/* Sorts the run's processes into those that stay and those whose use of a thing does not count. */
static bool processes_weigh(struct stray_planner *planner, GError **error)
{
	struct stray_sources *sources = &planner->sources;
	const struct stray_setting *setting = planner->setting;
	const struct process *owner = &setting->request->run->owner;
	g_autoptr(GArray) processes = stray_proof_processes(&sources->proof, error);
	g_autoptr(GArray) callers = job_log_writers(owner);
	struct open_files *open_files = host_view_open_files(&planner->host_view);
	GHashTable *owners = processes ? owners_find(setting->request, error) : NULL;

	if (!owners)
		return false;
	/* The caller has waited for the watcher. */
	host_view_expire(&planner->host_view);
	processes_forget(sources);
	sources->process_guards.owners = owners;
	for (guint i = processes->len; i-- > 0;)
		if (process_is_among(&g_array_index(processes, struct process, i),
				     planner->ancestors))
			g_array_remove_index_fast(processes, i);
	sources->process_guards.log_readers = job_log_readers(open_files, processes, owner);
	sources->spared = process_guards_find(&sources->process_guards, processes);
	sources->needed_paths =
		job_log_files(open_files, owner, sources->process_guards.log_readers);
	for (guint i = 0; i < setting->needed_paths->len; i++)
		g_ptr_array_add(sources->needed_paths, g_strdup(setting->needed_paths->pdata[i]));
	g_array_set_size(planner->readers, 0);
	sources->titled = (struct process){ 0 };
	sources->served_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (guint i = 0; i < processes->len + callers->len; i++) {
		bool calls = i >= processes->len;
		const struct process *process =
			calls ? &g_array_index(callers, struct process, i - processes->len)
			      : &g_array_index(processes, struct process, i);
		void *pid = GINT_TO_POINTER(process->pid);
		const struct spared *spared = g_hash_table_lookup(sources->spared, pid);

		if (calls || stray_pid_is_going(&sources->stray_view, process->pid) ||
		    process_is_among(process, setting->request->would_end))
			g_hash_table_add(sources->stray_view.insiders, pid);
		if (!spared)
			g_hash_table_add(sources->stray_view.own_pids, pid);
		else if (spared->as == SPARED_READER)
			g_array_append_val(planner->readers, *process);
		else if (spared_is_stray(spared) && spared_is_protected(spared))
			services_add_paths(open_files, process->pid, sources->served_paths);
		if (spared && spared->as == SPARED_SERVICE &&
		    !g_hash_table_contains(sources->spared, GINT_TO_POINTER(process->parent)) &&
		    process->start_ms > sources->titled.start_ms &&
		    services_lost_words(process->pid))
			sources->titled = *process;
	}
	return true;
}

static bool is_caller(const struct stray_planner *planner, const struct stray *stray)
{
	const struct process process = process_of_part(PART_AT(stray->agent->parts, 0));

	return kind_is(stray->kind, IS_PROCESS) && process_is_among(&process, planner->ancestors);
}

static int key_compare(const void *one, const void *other)
{
	return strcmp(*(char *const *)one, *(char *const *)other);
}

static bool is_below_any(const char *key, const GPtrArray *strays)
{
	for (guint i = 0; i < strays->len; i++)
		if (place_is_within(key, ((struct stray *)strays->pdata[i])->key))
			return true;
	return false;
}

/* An array of struct stray: those that are new since the snapshot, and in no earlier plan. */
static GPtrArray *newcomers_observe(struct stray_planner *planner, enum part_kind kind,
				    GError **error)
{
	g_autoptr(GPtrArray) keys = strays_list(&planner->sources.stray_view, kind, error);

	if (!keys)
		return NULL;

	GPtrArray *strays = g_ptr_array_new_with_free_func((GDestroyNotify)stray_free);
	g_ptr_array_sort(keys, key_compare);
	for (guint i = 0; i < keys->len; i++) {
		if (stray_proof_rules_out(&planner->sources.proof, kind, keys->pdata[i]) ||
		    (listers[kind]->nests && is_below_any(keys->pdata[i], strays)))
			continue;

		g_autoptr(Stray) stray =
			stray_observe(&planner->sources.stray_view, kind, keys->pdata[i]);
		if (stray->agent->parts->len > 0 && !is_caller(planner, stray) &&
		    !g_hash_table_contains(planner->planned, stray->agent->id))
			g_ptr_array_add(strays, g_steal_pointer(&stray));
	}
	return strays;
}

static void going_note(struct stray_planner *planner, const struct plan_entry *entry)
{
	if (entry->grounds & GROUND_MADE)
		g_hash_table_add(planner->sources.engine_use.own, g_strdup(entry->id));
	if (entry->verdict == KEPT_PROTECTED)
		g_hash_table_add(planner->sources.engine_use.lasting, g_strdup(entry->id));
	if (entry->verdict == WOULD_DELETE)
		g_hash_table_add(planner->sources.stray_view.going, g_strdup(entry->id));
	else
		g_hash_table_remove(planner->sources.stray_view.going, entry->id);
}

/* Takes the stray. What a dead run cannot prove may have come at any time since, and gets no row.
 */
static void case_decide(struct stray_planner *planner, struct stray *stray, struct plan *plan)
{
	const struct request *request = planner->setting->request;
	struct stray_case *one = g_new0(struct stray_case, 1);
	struct plan_entry *entry =
		plan_add(plan, stray->agent->id, stray->agent->user, stray->agent->parts);

	*one = (struct stray_case){ .stray = stray, .entry = entry };
	if (!stray_facts_weigh(&planner->sources, one) ||
	    (request->kind == REQUEST_DEAD_RUN && entry->verdict == KEPT_UNPROVED)) {
		g_hash_table_remove(planner->sources.stray_view.going, entry->id);
		g_ptr_array_set_size(plan->entries, (int)plan->entries->len - 1);
		case_free(one);
		return;
	}
	entry->label = g_strdup(stray->label);
	entry->born_ms = request->run->started_ms;
	entry->due_in_ms = PLAN_UNKNOWN;
	if (entry->verdict != KEPT_UNPROVED)
		proof_name_maker(entry, one->trace);
	going_note(planner, entry);
	g_hash_table_add(planner->planned, g_strdup(entry->id));
	g_hash_table_insert(planner->cases, entry, one);
}

/* Each that stays may keep another that was due, and so on. */
static void keeps_spread(struct stray_planner *planner, const GPtrArray *entries)
{
	for (bool changed = true; changed;) {
		changed = false;
		for (guint i = 0; i < entries->len; i++) {
			struct stray_case *one =
				g_hash_table_lookup(planner->cases, entries->pdata[i]);
			enum verdict before = one->entry->verdict;

			if ((before != WOULD_DELETE && before != KEPT_BUSY) ||
			    !listers[one->stray->kind]->interdependent ||
			    one->stray->agent->parts->len == 0)
				continue;
			stray_facts_check_use(&planner->sources, one);
			going_note(planner, one->entry);
			changed |= one->entry->verdict != before;
		}
	}
}

/* Takes the strays, and leaves the array. */
static void cases_decide(struct stray_planner *planner, GPtrArray *strays, struct plan *plan)
{
	for (guint i = 0; i < strays->len; i++) {
		const struct stray *stray = strays->pdata[i];

		if (listers[stray->kind]->interdependent)
			g_hash_table_add(planner->sources.stray_view.going,
					 g_strdup(stray->agent->id));
	}
	for (guint i = 0; i < strays->len; i++)
		case_decide(planner, strays->pdata[i], plan);
	g_ptr_array_set_free_func(strays, NULL);
	keeps_spread(planner, plan->entries);
}

static void objects_record(struct stray_planner *planner, const struct plan *plan)
{
	struct store *store = planner->setting->request->store;
	const struct plan_entry *first = plan->entries->len ? plan->entries->pdata[0] : NULL;

	if (!planner->setting->records || !first || !kind_is(stray_kind_of(first->id), IS_ENGINES))
		return;
	store_begin(store);
	engine_objects_prepare(store);
	for (guint i = 0; i < plan->entries->len; i++) {
		const struct stray_case *one =
			g_hash_table_lookup(planner->cases, plan->entries->pdata[i]);

		engine_proof_record(store, one->stray, one->entry);
	}
	/* Without the record, a later job's object is only kept. */
	store_commit(store, NULL);
}

static bool snapshot_has(const struct request *request, enum part_kind kind, GError **error)
{
	g_autofree char *id = stray_id(kind, "");
	g_autoptr(GArray) parts = NULL;

	return runs_snapshot_find(request->store, request->run, id, &parts, error) &&
	       (parts || fault_as(error, FAULT_USAGE, "the snapshot could not list them"));
}

/* Things are stamped before the watcher drains, so every write that shows in a stamp is known. */
bool stray_planner_plan(struct stray_planner *planner, enum part_kind kind, struct plan *plan,
			GError **error)
{
	const struct request *request = planner->setting->request;
	struct stray_sources *sources = &planner->sources;

	g_hash_table_remove_all(planner->cases);
	planner->found_any = false;
	host_view_clear(&planner->host_view);
	engines_renew(planner);
	plan->batch_size = LARGEST_BATCH;
	if (!snapshot_has(request, kind, error) || !host_view_renew(planner, error))
		return false;
	plan_protect(plan, sources->process_guards.config, request->run->protect);
	if (listers[kind]->wholly_traced) {
		proof_drain(&planner->proof, request);
		if (planner->setting->records && !stray_proof_adopt(&sources->proof, error))
			return false;
	}

	g_autoptr(GPtrArray) strays = newcomers_observe(planner, kind, error);
	if (!strays || strays->len == 0)
		return strays;
	planner->found_any = true;
	proof_drain(&planner->proof, request);
	stray_proof_date_watch(&sources->proof, &sources->stray_view);
	if (!processes_weigh(planner, error))
		return false;
	last_writes_load(&sources->stray_view, request);
	if (stray_proof_lost_events(request))
		text_add_line(planner->setting->notes,
			      "the run's watcher lost events, so what others may have written to "
			      "meanwhile stays");
	cases_decide(planner, strays, plan);
	if (kind_is(kind, IS_PROCESS) && planner->setting->enforcing && !planner->untouched &&
	    g_hash_table_size(sources->stray_view.own_pids) > 0)
		planner->untouched = last_writes_expect(&sources->stray_view, request);
	objects_record(planner, plan);
	return true;
}

gint64 stray_planner_check(GPtrArray *entries, enum check_depth depth, void *data)
{
	struct stray_planner *planner = data;
	struct stray_sources *sources = &planner->sources;
	g_autoptr(GError) error = NULL;

	if (host_view_renew(planner, &error) && depth == CHECK_ALL) {
		proof_drain(&planner->proof, planner->setting->request);
		processes_weigh(planner, &error);
		engines_renew(planner);
	}
	g_free(sources->broken);
	sources->broken = error ? g_strdup(error->message) : NULL;
	host_view_expire_usage(&planner->host_view);
	for (guint i = 0; i < entries->len; i++) {
		struct stray_case *one = g_hash_table_lookup(planner->cases, entries->pdata[i]);
		g_autoptr(Stray) earlier = one->stray;

		if (!planner->host_view.accounts) {
			one->stray = g_steal_pointer(&earlier);
			plan_entry_settle(one->entry, KEPT_UNSURE, sources->broken);
		} else {
			one->stray =
				stray_observe(&sources->stray_view, earlier->kind, earlier->key);
			stray_facts_check(sources, one, depth);
		}
		going_note(planner, one->entry);
	}
	if (depth == CHECK_ALL)
		keeps_spread(planner, entries);
	return G_MAXINT64;
}

void stray_planner_conclude(struct stray_planner *planner, const struct plan *plan)
{
	for (guint i = 0; i < plan->entries->len; i++)
		going_note(planner, plan->entries->pdata[i]);
	objects_record(planner, plan);
}

void stray_planner_see_out(struct stray_planner *planner)
{
	job_end_await(planner->setting->request, planner->readers);
	last_writes_account(planner->untouched, planner->setting->request);
}

bool stray_planner_awaits_watcher(const struct stray_planner *planner)
{
	return planner->found_any && planner->setting->request->run->watch == WATCH_SOUND &&
	       planner->proof.watcher == LINK_SILENT;
}

bool stray_planner_missed_none(struct stray_planner *planner, enum part_kind kind, GError **error)
{
	return !kind_is(kind, IS_ENGINES) ||
	       engine_lists_check(&planner->engines, planner->setting->request, kind, error);
}

static bool is_needed(const struct run *run, enum part_kind kind)
{
	for (enum part_kind other = 0; other < PART_KIND_COUNT; other++)
		if (strays_include(run->strays, other) && listers[other] &&
		    g_strcmp0(listers[other]->proved_by, kinds[kind].name) == 0)
			return true;
	return strays_look_at(run->strays, kind);
}

GPtrArray *stray_planner_snapshot(struct store *store, const struct run *run,
				  const struct scope *scope, gint64 deadline_ms,
				  GPtrArray *warnings)
{
	GPtrArray *ids = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(Accounts) accounts = NULL;
	g_autoptr(GError) unread = NULL;
	bool read = run->strays && accounts_refresh(&accounts, &unread);
	g_auto(HostView) host_view = { .scope = scope,
				       .accounts = accounts,
				       .deadline_ms = deadline_ms };
	g_auto(Engines) engines = { .docker = control_engine(store, run),
				    .deadline_ms = deadline_ms };
	struct stray_view stray_view = { .host_view = &host_view, .engines = &engines };

	for (enum part_kind kind = 0; read && kind < PART_KIND_COUNT; kind++) {
		if (!listers[kind] || !is_needed(run, kind))
			continue;

		g_autoptr(GError) error = NULL;
		g_autoptr(GPtrArray) keys = listers[kind]->dated
						    ? g_ptr_array_new()
						    : strays_list(&stray_view, kind, &error);
		if (keys)
			g_ptr_array_add(ids, stray_id(kind, ""));
		else if (error)
			text_add_line(warnings, "warning: strays of the kind %s are left alone: %s",
				      kinds[kind].name, error->message);
		for (guint i = 0; keys && i < keys->len; i++)
			g_ptr_array_add(ids, stray_id(kind, keys->pdata[i]));
	}
	if (strays_name_engines(run->strays))
		namesakes_snapshot(store, run, &stray_view, ids);
	if (engines.docker && engines_failure(&engines, engines.docker))
		text_add_line(warnings, "warning: %s", engines_failure(&engines, engines.docker));
	return ids;
}
