#include "sweep/plan/weighing.h"

#include "sweep/plan/age.h"
#include "sweep/plan/forgotten.h"

static bool goes_by_age(const struct request *request)
{
	return request->kind == REQUEST_RUN || request->kind == REQUEST_ORPHANS;
}

static bool past_recall(struct sources *sources, const struct observation *observation,
			const GPtrArray *candidates, GError **error)
{
	struct store *store = sources->request.store;

	for (guint i = 0; i < candidates->len; i++) {
		struct candidate *candidate = candidates->pdata[i];

		if (!memory_recall(store, sources->listings, candidate->agent, &candidate->past,
				   error))
			return false;
	}
	if (!goes_by_age(&sources->request) || observation->remnants)
		return true;
	sources->life.forgettings =
		forgotten_review(store, observation, sources->live->config,
				 sources_are_whole(sources) ? candidates : NULL, error);
	return sources->life.forgettings;
}

/*
 * For one that only its age keeps, or condemns. Reading its trees is costly, and one that shows a
 * sign of life must be reported however much it writes. A sweep has no later pass to compare with.
 */
static bool age_refine(struct sources *sources, struct candidate *candidate, GError **error)
{
	const struct request *request = &sources->request;
	bool is_young = candidate->decision.fact == FACT_YOUNG;

	if (!goes_by_age(request) || candidate->evidence.grounds & ~(unsigned)GROUND_REMNANT ||
	    !(is_young || candidate_is_due(candidate)) || sources->life.plain_rule)
		return true;
	if (is_young && !request->remnants &&
	    life_shows(&sources->life, candidate, &candidate->sign) != ANSWER_YES)
		g_clear_pointer(&candidate->sign, g_free);
	candidate->measured = !candidate->sign && !(is_young && request->kind == REQUEST_RUN);
	if (candidate->measured) {
		age_measure_activity(request, &sources->host_view, candidate->agent);
		if (!memory_recall(request->store, sources->listings, candidate->agent,
				   &candidate->past, error))
			return false;
	}
	if (candidate->measured || candidate->sign)
		agent_facts_weigh(sources, candidate, FACT_COUNT);
	return true;
}

bool weighing_decide(struct sources *sources, const struct observation *observation,
		     const GPtrArray *candidates, struct progress progress, GError **error)
{
	gint64 tripped_limit = -1;
	guint aged_due = 0;

	if (!past_recall(sources, observation, candidates, error))
		return false;
	process_table_forget(sources->busy.process_table);
	host_view_expire(&sources->host_view);
	for (guint i = 0; i < candidates->len; i++) {
		struct candidate *candidate = candidates->pdata[i];

		progress_tell(progress, "weighing", candidate->agent->id, i, candidates->len);
		agent_facts_weigh(sources, candidate, FACT_COUNT);
		if (!age_refine(sources, candidate, error))
			return false;
		if (candidate_is_due(candidate) && !candidate->evidence.grounds) {
			aged_due++;
			tripped_limit = MAX(tripped_limit, candidate->past.limit);
		}
	}
	sources->aged_due = aged_due;
	sources->tripped_limit = tripped_limit;
	for (guint i = 0; i < candidates->len; i++)
		if (candidate_is_due(candidates->pdata[i]))
			facts_weigh_one(sources, candidates->pdata[i], FACT_OVER_LIMIT);
	return true;
}

bool weighing_record(const struct sources *sources, const struct observation *observation,
		     const GPtrArray *candidates, GError **error)
{
	struct store *store = sources->request.store;

	store_begin(store);
	memory_record_decisions(store, observation, candidates, sources_max_delete(sources));
	/* A job with a configuration of its own may have other probes than the host. */
	if (sources->life.forgettings &&
	    (observation->orphans == ORPHANS_COUNTED ||
	     (sources->request.kind == REQUEST_RUN && sources_are_whole(sources) &&
	      !sources->life.live->main_is_private)))
		forgotten_record(store, sources->life.forgettings);
	return store_commit(store, error);
}
