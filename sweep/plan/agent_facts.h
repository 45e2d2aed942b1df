/* Gathers the facts about an agent, or about its remnants, and words each. */
#pragma once

#include "sweep/plan/sources.h"

/* Whether the answers can show that an agent is unlisted. */
bool sources_are_whole(const struct sources *sources);
gint64 sources_max_delete(const struct sources *sources);

enum answer agent_fact_find(struct sources *from, struct candidate *candidate, enum fact fact,
			    char **why);
/* Weighs afresh the facts before `end`, and leaves the others as they were. */
void agent_facts_weigh(struct sources *sources, struct candidate *candidate, enum fact end);
