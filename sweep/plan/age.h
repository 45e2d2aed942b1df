/* Gathers what the age rule needs of an agent, and words its ruling. */
#pragma once

#include "policy/age_rule.h"
#include "snapshot/kinds/host_view.h"
#include "sweep/plan/candidate.h"

/* Finds the newest change inside each part, which renews its age. */
void age_measure_activity(const struct request *request, struct host_view *host_view,
			  struct agent *agent);
/* The same again, just before a measured candidate's removal. Activity since the plan is a doubt.
 */
void age_check_still_idle(const struct request *request, struct host_view *host_view,
			  struct candidate *candidate);

/* These two are as in the rule. */
gint64 age_present_since_ms(const struct request *request, const struct candidate *candidate);
gint64 age_born_ms(const struct request *request, const struct candidate *candidate);

/* A part whose own dates show that it was in place before the request's run began, or NULL. */
const struct part *age_predating_part(const struct request *request,
				      const struct candidate *candidate);

/* Drops the extras that are older than the run, which stay. A new one makes the agent young. */
void age_weigh_extras(const struct request *request, struct candidate *candidate);

struct age_query {
	struct age_terms terms;
	bool has_no_probes, is_last_sweep;
};

/* FACT_YOUNG. Also sets due_in_ms, and gives a reason with NO too. */
enum answer age_is_young(const struct request *request, const struct age_query *query,
			 struct candidate *candidate, char **why);
