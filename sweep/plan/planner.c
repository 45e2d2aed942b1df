#include "sweep/plan/planner.h"

#include "policy/base/clock.h"
#include "snapshot/kinds/defined.h"
#include "snapshot/kinds/remnants.h"
#include "snapshot/kinds/stray.h"
#include "snapshot/store/daemons.h"
#include "sweep/plan/age.h"
#include "sweep/plan/facts.h"
#include "sweep/plan/memory.h"
#include "sweep/plan/proof.h"
#include "sweep/plan/remnant_proof.h"
#include "sweep/plan/weighing.h"

#include <unistd.h>

#define OVERTIME_ANSWER_MS (3 * SECOND_MS)
/* A batch is no larger than one answer can see through a phase. */
#define BATCH_MS_EACH 1
#define LARGEST_BATCH 1000
/* A batch that begins later than this after the defined parts were listed has them listed again. */
#define PART_LISTS_LIFE_MS (5 * SECOND_MS)

struct planner {
	struct planner_options options;
	struct sources sources;
	struct proof proof;
	GArray *ancestors;
	struct listings *part_lists;
	GHashTable *settled; /* names of the parts that an earlier plan has spoken for */

	GPtrArray *inventory;
	GPtrArray *candidates;
	GHashTable *due; /* an entry to its candidate */
};

static void candidate_free(void *data)
{
	struct candidate *candidate = data;

	g_clear_pointer(&candidate->decided, g_array_unref);
	g_clear_pointer(&candidate->later, agent_free);
	g_clear_pointer(&candidate->claim, claim_free);
	g_free(candidate->origin);
	g_free(candidate->sign);
	g_free(candidate->reason);
	g_free(candidate);
}

struct planner *planner_new(const struct planner_options *options, struct listings *listings,
			    struct process_table *process_table, GPtrArray *notes)
{
	struct planner *planner = g_new0(struct planner, 1);

	planner->options = *options;
	planner->ancestors = process_ancestry(getpid());
	planner->settled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	planner->candidates = g_ptr_array_new_with_free_func(candidate_free);
	planner->part_lists = listings_new();
	planner->due = g_hash_table_new(NULL, NULL);
	planner->sources = (struct sources){
		.listings = listings,
		.host_view = { .listed = listings->listed, .part_lists = planner->part_lists },
		.guards = { .host_view = &planner->sources.host_view,
			    .ancestors = planner->ancestors },
		.peers.silent = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.busy = { process_table, &planner->sources.host_view },
		.life = { .request = &planner->sources.request,
			  .busy = &planner->sources.busy,
			  .host_view = &planner->sources.host_view },
		.is_last_sweep = options->is_last_sweep,
		.review = options->review,
		.settle_ms = options->settle_ms,
		.max_delete = options->max_delete,
	};
	planner->proof =
		(struct proof){ &planner->sources.peers, planner->ancestors, notes, LINK_SILENT };
	return planner;
}

static void plan_forget(struct planner *planner)
{
	struct sources *sources = &planner->sources;

	g_hash_table_remove_all(planner->due);
	g_ptr_array_set_size(planner->candidates, 0);
	g_clear_pointer(&planner->inventory, g_ptr_array_unref);
	g_clear_pointer(&sources->broken, g_free);
	g_clear_pointer(&sources->doubts, doubts_free);
	g_clear_pointer(&sources->guards.linked_homes, g_hash_table_unref);
	g_clear_pointer(&sources->peers.live, g_ptr_array_unref);
	g_clear_pointer(&sources->life.forgettings, g_array_unref);
	host_view_reset(&sources->host_view);
	sources->aged_due = 0;
	sources->tripped_limit = -1;
	planner->proof.watcher = LINK_SILENT;
}

void planner_free(struct planner *planner)
{
	plan_forget(planner);
	g_clear_pointer(&planner->sources.host_view.accounts, accounts_free);
	g_clear_pointer(&planner->sources.rows, account_files_free);
	host_view_clear(&planner->sources.host_view);
	g_hash_table_unref(planner->sources.peers.silent);
	g_hash_table_unref(planner->due);
	g_ptr_array_unref(planner->candidates);
	g_hash_table_unref(planner->settled);
	listings_free(planner->part_lists);
	g_array_unref(planner->ancestors);
	g_free(planner);
}

void planner_settle(struct planner *planner, const GArray *parts)
{
	for (guint i = 0; i < parts->len; i++)
		g_hash_table_add(planner->settled, g_strdup(PART_AT(parts, i)->name));
}

void planner_unsettle(struct planner *planner, const GArray *parts)
{
	for (guint i = 0; i < parts->len; i++)
		g_hash_table_remove(planner->settled, PART_AT(parts, i)->name);
}

static bool host_view_renew(struct sources *sources, GError **error)
{
	host_view_reset(&sources->host_view);
	g_clear_pointer(&sources->rows, account_files_free);
	return accounts_refresh(&sources->host_view.accounts, error);
}

/* `earlier`, which may be NULL, is what it was decided on. */
static struct agent *agent_observe(struct host_view *host_view, const char *id,
				   const GArray *earlier, GError **error)
{
	return earlier && parts_with(earlier, IS_REMNANT)
		       ? remnants_observe_again(host_view, id, earlier, error)
		       : stray_or_agent_observe(host_view, id, error);
}

static bool agent_add(struct planner *planner, const char *id, GError **error)
{
	const GPtrArray *unfinished = planner->sources.request.unfinished;
	const struct removal *removal =
		unfinished ? unfinished->pdata[planner->inventory->len] : NULL;
	g_autoptr(Agent) agent = agent_observe(&planner->sources.host_view, id,
					       removal ? removal->parts : NULL, error);

	if (!agent)
		return false;
	if (agent->parts->len > 0 || removal)
		g_ptr_array_add(planner->inventory, g_steal_pointer(&agent));
	return true;
}

static bool is_whole(const struct planner *planner)
{
	enum request_kind kind = planner->sources.request.kind;

	return (kind == REQUEST_RUN && !planner->sources.request.remnants) ||
	       (kind == REQUEST_ORPHANS && !planner->options.only);
}

/* The ids that --only names. One that is not on the host may have an unfinished removal. */
static GHashTable *chosen_ids(const GPtrArray *only, struct host_view *host_view)
{
	GHashTable *ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < only->len; i++) {
		g_autoptr(Agent) agent = NULL;

		inventory_look_up(host_view, only->pdata[i], &agent, NULL);

		char *id = agent ? g_strdup(agent->id)
				 : scope_resolve(host_view->scope, only->pdata[i]);
		if (id)
			g_hash_table_add(ids, id);
	}
	return ids;
}

static bool host_observe(struct planner *planner, const struct request *request, GHashTable *chosen,
			 GError **error)
{
	g_autoptr(GPtrArray) claims = NULL;
	g_autoptr(GList) ids = NULL;

	if (request->remnants || is_whole(planner)) {
		struct host_view *host_view = &planner->sources.host_view;

		planner->inventory =
			request->remnants
				? remnant_proof_observe(&planner->proof, request, host_view, error)
				: inventory_take(request->scope, host_view->accounts, error);
		return planner->inventory != NULL;
	}
	planner->inventory = g_ptr_array_new_with_free_func((GDestroyNotify)agent_free);
	if (request->kind == REQUEST_ORPHANS)
		ids = g_list_sort(g_hash_table_get_keys(chosen), (GCompareFunc)strcmp);
	for (guint i = request->unfinished ? request->unfinished->len : 0; i-- > 0;)
		ids = g_list_prepend(ids, ((struct removal *)request->unfinished->pdata[i])->agent);
	if (request->kind == REQUEST_DEAD_RUN) {
		proof_drain(&planner->proof, request);
		claims = claims_of_run(request->store, request->run, error);
		if (!claims)
			return false;
	}
	for (guint i = claims ? claims->len : 0; i-- > 0;)
		ids = g_list_prepend(ids, ((struct claim *)claims->pdata[i])->agent);
	for (const GList *id = ids; id; id = id->next)
		if (!agent_add(planner, id->data, error))
			return false;
	return true;
}

static bool is_settled(GHashTable *settled, const struct agent *agent)
{
	for (guint i = 0; i < agent->parts->len; i++)
		if (g_hash_table_contains(settled, PART_AT(agent->parts, i)->name))
			return true;
	return false;
}

static unsigned grounds_of(const struct request *request, const struct removal *removal,
			   unsigned choice)
{
	if (!removal)
		return request->kind == REQUEST_ORPHANS ? choice : 0;
	return (removal->own ? GROUND_RESUMED | GROUND_WAS_OWN : (unsigned)GROUND_RESUMED) |
	       ((removal->chosen ? GROUND_CHOSEN : choice) & GROUND_CHOSEN);
}

static void candidates_pick(struct planner *planner, const struct request *request,
			    GHashTable *chosen, struct plan *plan)
{
	for (guint i = 0; i < planner->inventory->len; i++) {
		struct agent *agent = planner->inventory->pdata[i];
		const struct removal *removal =
			request->unfinished ? request->unfinished->pdata[i] : NULL;

		if ((!removal && is_settled(planner->settled, agent)) ||
		    (chosen && !g_hash_table_contains(chosen, agent->id)))
			continue;

		struct candidate *candidate = g_new0(struct candidate, 1);
		candidate->agent = agent;
		candidate->unfinished = removal;
		candidate->evidence.grounds = grounds_of(request, removal,
							 !chosen		   ? 0
							 : planner->options.review ? GROUND_REVIEWED
										   : GROUND_CHOSEN);
		candidate->decided = removal ? g_array_ref(removal->parts) : NULL;
		candidate->entry = plan_add(plan, agent->id, agent->user,
					    removal ? removal->parts : agent->parts);
		g_ptr_array_add(planner->candidates, candidate);
	}
}

static void probes_ask(struct planner *planner)
{
	struct sources *sources = &planner->sources;

	progress_tell(planner->options.progress, "asking the probes", NULL, 0, 0);
	daemons_ask(sources->listings, sources->request.store, sources->live->config->probes,
		    LISTINGS_WITH_RETRIES, sources->request.deadline_ms);
	doubts_update(sources->doubts, sources->listings, sources->request.scope);
}

static void parts_list(const struct planner *planner)
{
	const struct request *request = &planner->sources.request;

	defined_list(planner->part_lists, request->scope, LISTINGS_WITH_RETRIES,
		     request->deadline_ms);
}

static void maker_weigh(struct planner *planner, struct candidate *candidate)
{
	const struct request *request = &planner->sources.request;

	(request->remnants ? remnant_proof_weigh : proof_weigh)(&planner->proof, request,
								candidate);
}

/* After the probes, since a listed agent may have a claim to the same path. */
static void extras_find(struct sources *sources, struct candidate *candidate)
{
	struct agent *agent = candidate->agent;

	if (parts_with(candidate->entry->parts, IS_REMNANT))
		return;
	inventory_add_extras(&sources->host_view, agent);
	age_weigh_extras(&sources->request, candidate);
	for (guint i = 0; i < agent->extras->len; i++)
		parts_put(candidate->entry->extras, PART_AT(agent->extras, i));
}

static void entries_fill(struct planner *planner)
{
	struct sources *sources = &planner->sources;

	for (guint i = 0; i < planner->candidates->len; i++) {
		struct candidate *candidate = planner->candidates->pdata[i];
		struct plan_entry *entry = candidate->entry;
		gint64 uid = parts_uid(candidate->agent->parts);

		if (candidate_is_due(candidate))
			g_hash_table_insert(planner->due, entry, candidate);
		if (candidate_is_due(candidate) && !candidate->decided)
			candidate->decided = g_array_ref(entry->parts);
		entry->verdict = candidate->decision.verdict;
		entry->fact = candidate->decision.fact;
		entry->reason = g_strdup(candidate->reason);
		entry->grounds = candidate->evidence.grounds;
		entry->born_ms = age_born_ms(&sources->request, candidate);
		entry->processes =
			uid < 0 ? 0 : process_table_count(sources->busy.process_table, (uid_t)uid);
		plan_entry_see(entry, candidate->agent->parts, candidate->agent->extras);
	}
}

/*
 * The order matters. Parts are stamped before the watchers drain, so every write that shows in a
 * stamp is accounted for. Makers are looked for before the probes are asked, so one that registers
 * its tenant and exits is caught by the one or the other.
 */
bool planner_plan(struct planner *planner, const struct request *request, struct live_config *live,
		  struct plan *plan, GError **error)
{
	struct sources *sources = &planner->sources;
	const GPtrArray *candidates = planner->candidates;
	gint64 looked_ms = store_now_ms(request->store);

	plan_forget(planner);
	sources->request = *request;
	sources->life.live = sources->guards.live = sources->live = live;
	sources->life.plain_rule = sources->settle_ms == 0 && planner->options.is_sweep;
	sources->guards.store = request->store;
	sources->guards.globs = request->run ? request->run->protect : NULL;
	sources->host_view.scope = request->scope;
	sources->doubts = doubts_new();
	plan_protect(plan, live->config, sources->guards.globs);
	plan->batch_size = (guint)CLAMP(live->config->policy.max_answer_age_ms / BATCH_MS_EACH, 1,
					LARGEST_BATCH);
	if (!host_view_renew(sources, error))
		return false;

	g_autoptr(GHashTable) chosen =
		planner->options.only ? chosen_ids(planner->options.only, &sources->host_view)
				      : NULL;
	if (!host_observe(planner, request, chosen, error))
		return false;
	candidates_pick(planner, request, chosen, plan);
	if (candidates->len == 0 && (request->kind == REQUEST_DEAD_RUN || request->unfinished ||
				     (request->remnants && request->run)))
		return true;
	proof_drain(&planner->proof, request);
	for (guint i = 0; i < candidates->len; i++)
		maker_weigh(planner, candidates->pdata[i]);

	/* A pass that is too late to ask learns nothing, and so disturbs no orphan's clock. */
	bool counts = request->kind == REQUEST_ORPHANS && clock_left_ms(request->deadline_ms) > 0;
	listings_reuse(sources->listings, request->quiet_since_ms,
		       clock_boot_ms() - live->config->policy.max_answer_age_ms);
	if (candidates->len > 0 || !request->remnants)
		probes_ask(planner);
	if (candidates->len > 0 && !request->remnants)
		parts_list(planner);
	for (guint i = 0; i < candidates->len; i++)
		extras_find(sources, candidates->pdata[i]);

	const struct observation observation = { .scope = request->scope,
						 .inventory = planner->inventory,
						 .looked_ms = looked_ms,
						 .whole = is_whole(planner),
						 .listings = sources->listings,
						 .orphans = !counts ? ORPHANS_UNTOUCHED
							    : sources_are_whole(sources)
								    ? ORPHANS_COUNTED
								    : ORPHANS_IN_DOUBT,
						 .doubts = sources->doubts,
						 .remnants = request->remnants };
	if (!weighing_decide(sources, &observation, candidates, planner->options.progress, error))
		return false;
	entries_fill(planner);
	return !planner->options.records ||
	       weighing_record(sources, &observation, candidates, error);
}

/*
 * With max_answer_age = 0 each removal has a question of its own, and asks again only if it has
 * been slow. Past the deadline a question can only fail, so a recent answer has to do.
 */
static gint64 listings_expiry_ms(const struct sources *sources, bool in_full)
{
	gint64 age_ms = sources->live->config->policy.max_answer_age_ms;

	if (!in_full && clock_left_ms(sources->request.deadline_ms) == 0)
		age_ms = MAX(age_ms, OVERTIME_ANSWER_MS);
	return sources->listings->answered_ms + (age_ms || in_full ? age_ms : SECOND_MS);
}

static bool listings_are_stale(const struct sources *sources, bool in_full)
{
	return clock_left_ms(listings_expiry_ms(sources, in_full)) == 0;
}

static void listings_freshen(struct planner *planner, bool in_full)
{
	struct sources *sources = &planner->sources;
	const struct observation observation = { .inventory = planner->inventory,
						 .listings = sources->listings };
	guint listed_before = g_hash_table_size(sources->listings->listed);
	g_autoptr(GError) error = NULL;
	bool changed = false;

	if (live_config_refresh(sources->live, &changed, &error) &&
	    (scope_is_empty(sources->request.scope) ||
	     live_config_check_probes(sources->live, &error)) &&
	    (changed || listings_are_stale(sources, in_full)))
		probes_ask(planner);
	if (g_hash_table_size(sources->listings->listed) > listed_before)
		memory_note_listings(sources->request.store, &observation, &error);
	g_free(sources->broken);
	sources->broken = error ? g_strdup(error->message) : NULL;
}

static void candidates_look_again(struct planner *planner, const GPtrArray *candidates,
				  bool in_full)
{
	struct sources *sources = &planner->sources;
	g_autoptr(GError) error = NULL;

	if (in_full && clock_left_ms(planner->part_lists->answered_ms + PART_LISTS_LIFE_MS) == 0)
		parts_list(planner);
	listings_freshen(planner, in_full);
	host_view_renew(sources, &error);
	for (guint i = 0; i < candidates->len; i++) {
		struct candidate *candidate = candidates->pdata[i];
		struct agent *now = error ? NULL
					  : agent_observe(&sources->host_view, candidate->agent->id,
							  candidate->entry->parts, &error);

		if (error) {
			g_free(candidate->agent->doubt);
			candidate->agent->doubt = g_strdup(error->message);
			continue;
		}
		g_clear_pointer(&candidate->later, agent_free);
		candidate->agent = candidate->later = now;
		extras_find(sources, candidate);
		if (in_full)
			age_check_still_idle(&sources->request, &sources->host_view, candidate);
	}
}

static void entries_weigh(struct planner *planner, const GPtrArray *entries, enum check_depth depth)
{
	struct sources *sources = &planner->sources;
	g_autoptr(GPtrArray) candidates = g_ptr_array_new();

	for (guint i = 0; i < entries->len; i++)
		g_ptr_array_add(candidates, g_hash_table_lookup(planner->due, entries->pdata[i]));
	candidates_look_again(planner, candidates, depth == CHECK_ALL);
	if (depth == CHECK_ALL)
		proof_drain(&planner->proof, &sources->request);
	if (depth != CHECK_LATER)
		busy_look_again(&sources->busy);
	if (depth == CHECK_USE)
		g_clear_pointer(&sources->host_view.usage, usage_free);
	for (guint i = 0; i < candidates->len; i++) {
		struct candidate *candidate = candidates->pdata[i];

		if (depth == CHECK_ALL)
			maker_weigh(planner, candidate);
		facts_weigh(sources, candidate,
			    depth == CHECK_ALL ? FACT_COUNT : FACT_DOUBTFUL + 1);
		if (depth == CHECK_USE && candidate_is_due(candidate))
			facts_weigh_one(sources, candidate, FACT_STRANGER);
		if (depth == CHECK_USE && candidate_is_due(candidate) &&
		    !candidate_is_own(candidate))
			facts_weigh_one(sources, candidate, FACT_IN_USE);
		if (depth == CHECK_USE && candidate_is_due(candidate) &&
		    !candidate->evidence.grounds)
			facts_weigh_one(sources, candidate, FACT_ALIVE);
		plan_entry_see(candidate->entry, candidate->agent->parts, candidate->agent->extras);
		plan_entry_settle(candidate->entry, candidate->decision.verdict, candidate->reason);
	}
}

gint64 planner_check(GPtrArray *entries, enum check_depth depth, void *data)
{
	struct planner *planner = data;

	entries_weigh(planner, entries, depth);
	/* The weighing itself may have been slow. */
	if (listings_are_stale(&planner->sources, false))
		entries_weigh(planner, entries, CHECK_LATER);
	return listings_expiry_ms(&planner->sources, false);
}
