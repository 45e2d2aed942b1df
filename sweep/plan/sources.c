#include "sweep/plan/sources.h"

struct candidate *sources_add_candidate(struct sources *sources, struct agent *agent)
{
	struct candidate *candidate = g_new0(struct candidate, 1);

	candidate->agent = agent;
	candidate->evidence.inapplicable = sources->family->inapplicable;
	g_ptr_array_add(sources->candidates, candidate);
	return candidate;
}

struct weighing {
	struct sources *sources;
	struct candidate *candidate;
};

static enum answer fact_find(enum fact fact, void *data, char **why)
{
	const struct weighing *weighing = data;

	return weighing->sources->family->fact_find(weighing->sources, weighing->candidate, fact,
						    why);
}

static char *leak_reason(const struct config *config, const struct candidate *candidate,
			 const char *age)
{
	unsigned grounds = candidate->evidence.grounds;
	const char *proof = grounds & (GROUND_OWN | GROUND_MADE | GROUND_RESUMED)
				    ? candidate->origin
			    : grounds & GROUND_CHOSEN	? "chosen with --only"
			    : grounds & GROUND_REVIEWED ? "reviewed in the plan"
							: age;

	if (candidate->evidence.inapplicable & FACT_BIT(FACT_LISTED))
		return g_strdup(proof);
	return g_strdup_printf("%s; %s", proof,
			       config->probes->len ? "no probe lists it" : "there are no probes");
}

void facts_weigh(struct sources *sources, struct candidate *candidate, unsigned stale,
		 unsigned eager)
{
	struct fact_query query = {
		stale, eager, fact_find, &(struct weighing){ sources, candidate }, { 0 }
	};

	candidate->decision = verdict_reach(&candidate->evidence, &query);

	enum fact fact = candidate->decision.fact;
	if (fact == FACT_COUNT ? stale == FACTS_BEFORE(FACT_COUNT) : stale & FACT_BIT(fact)) {
		g_free(candidate->reason);
		candidate->reason = fact == FACT_COUNT
					    ? leak_reason(sources->live->config, candidate,
							  query.whys[FACT_YOUNG])
					    : g_strdup(query.whys[fact] ? query.whys[fact]
									: "not all is known of it");
	}
	fact_query_clear(&query);
}

void facts_weigh_one(struct sources *sources, struct candidate *candidate, enum fact fact)
{
	facts_weigh(sources, candidate, FACT_BIT(fact), FACT_BIT(fact));
}
