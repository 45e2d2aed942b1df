/* What one command's removals all go by. */
#pragma once

#include "policy/base/progress.h"
#include "policy/plan.h"
#include "snapshot/host/process_table.h"
#include "snapshot/store/journal.h"
#include "snapshot/store/runs.h"

struct applier {
	struct store *store;
	struct run *actor; /* see record.h */
	struct process_table *process_table;
	GHashTable *listed; /* its keys are the names that the probes gave */
	gint64 deadline_ms;
	bool has_turn;	   /* without it, nothing is removed */
	GHashTable *known; /* the tokens of the removals that were unfinished at known_ms */
	gint64 known_ms;
	bool interruptible; /* a pending INT or TERM ends it after the batch in hand */
	struct progress progress;
	GPtrArray *notes, *errors;
};
