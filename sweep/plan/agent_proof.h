/* The evidence of who made an agent: the run's claim on its parts. */
#pragma once

#include "sweep/plan/proof.h"

/* Sets the candidate's claim, watched, origin, maker_runs and GROUND_OWN. */
void agent_proof_weigh(struct proof *proof, const struct request *request,
		       struct candidate *candidate);
