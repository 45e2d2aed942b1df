/* Which remnants a plan is about, and whether they are the run's own. */
#pragma once

#include "sweep/plan/proof.h"

/* An inventory. For a run, it has none that is older than the run. */
GPtrArray *remnant_proof_observe(struct proof *proof, const struct request *request,
				 struct host_view *host_view, GError **error);

/* Sets the candidate's origin, maker_runs and GROUND_MADE, as agent_proof_weigh() does for an
 * agent. */
void remnant_proof_weigh(struct proof *proof, const struct request *request,
			 struct candidate *candidate);

/* FACT_UNPROVED. Only `reap` goes by age, and only where remnants were asked for. */
enum answer remnant_proof_is_lacking(const struct request *request,
				     const struct candidate *candidate, char **why);
