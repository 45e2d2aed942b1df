/* Whether a container, a network or a volume is the run's own, and the record of those that were.
 */
#pragma once

#include "policy/plan.h"
#include "sweep/plan/stray_proof.h"

/* As stray_proof_weigh(), for any stray. One of a kind that the run has not named is never its own.
 */
bool engine_proof_weigh(const struct stray_proof *proof, struct candidate *candidate);

/*
 * In a transaction, after engine_objects_prepare(): saves the names that `why` finds the entry by,
 * and whether it is a leak that is still there. Call it whenever its verdict has changed.
 */
void engine_proof_record(struct store *store, const struct stray *stray,
			 const struct plan_entry *entry);
