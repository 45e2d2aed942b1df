/* The work of each phase on a batch: observers find, and removers, quarantine and eraser take. */
#pragma once

#include "policy/plan.h"
#include "sweep/kinds/remover.h"

/* One entry of a plan on its way through the phases. A remover sees only the first member. */
struct job {
	struct target target;
	struct plan_entry *entry;
	GHashTable *places; /* each part's path, to what it first resolved to */
	bool fresh;	    /* its removal did not come from the journal */
	bool harmed;	    /* one of sweepsafe's own steps has touched it */
};

struct checker {
	plan_check *check;
	void *data;
};

/* Checks the jobs' entries again, and notes in the site how long that holds. */
void phases_check(struct site *site, struct checker checker, enum check_depth depth,
		  const GPtrArray *jobs);

/* `look` is what each look at the host starts from. Trouble goes into each target's `failure`. */
void phases_record_intent(struct site *site, const struct host_view *look, GPtrArray *jobs);
void phases_run(struct site *site, const struct host_view *look, struct checker checker,
		enum phase phase, GPtrArray *jobs);
