/* Gathers the facts about one stray, has the verdict function decide, and words why. */
#pragma once

#include "sweep/plan/engine_use.h"
#include "sweep/plan/guards.h"
#include "sweep/plan/process_guards.h"
#include "sweep/plan/stray_proof.h"

/* The stray planner's. */
struct stray_sources {
	struct stray_view stray_view;
	struct stray_proof proof;
	struct guards guards;
	struct process_guards process_guards;
	struct engine_use engine_use;
	GHashTable *spared;	  /* see process_guards_find() */
	GPtrArray *needed_paths;  /* what the job and this command still write to or read */
	GHashTable *served_paths; /* see services_add_paths() */
	struct process
		titled; /* the latest service whose words are lost; its pid is 0 if there is none */
	char *broken;	/* why the configuration could not be read again, or NULL */
};

struct stray_case {
	struct stray *stray; /* the latest look at it */
	struct trace *trace; /* may be NULL */
	struct plan_entry *entry;
	struct evidence evidence;
};

/* Sets its entry's verdict and reason. False if it deserves no row. */
bool stray_facts_weigh(struct stray_sources *sources, struct stray_case *one);
/* For one that is due: settles its entry if it must stay after all. */
void stray_facts_check(struct stray_sources *sources, struct stray_case *one,
		       enum check_depth depth);
/* For one that is due or busy, once another has turned out to stay. */
void stray_facts_check_use(struct stray_sources *sources, struct stray_case *one);
