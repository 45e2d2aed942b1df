/* The first decision on all of a plan's candidates, which goes by their past and adds to it. */
#pragma once

#include "policy/base/progress.h"
#include "sweep/plan/agent_facts.h"
#include "sweep/plan/memory.h"

/* After the probes have answered. Sets each candidate's past, evidence, decision and reason. */
bool weighing_decide(struct sources *sources, const struct observation *observation,
		     const GPtrArray *candidates, struct progress progress, GError **error);
/* Saves what later commands need of the look, and of those decisions. */
bool weighing_record(const struct sources *sources, const struct observation *observation,
		     const GPtrArray *candidates, GError **error);
