/* Which of a job's processes must not be ended, since they serve something else. Signals nobody. */
#pragma once

#include "policy/settings.h"
#include "snapshot/host/process.h"
#include "snapshot/kinds/observer.h"
#include "snapshot/store/runs.h"

struct spared {
	enum spared_as {
		SPARED_UNSURE, /* it could not be looked into */
		SPARED_IN_USE,
		SPARED_PROTECTED,
		SPARED_SERVICE, /* protected, and meant to outlast the job with its files */
		/* The rest are no strays. */
		SPARED_OTHERS, /* an agent's process, the job's log or sweepsafe's own */
		SPARED_READER, /* it reads another's output, and is judged once that has gone */
	} as;
	char *why;
};

static inline bool spared_is_stray(const struct spared *spared)
{
	return spared->as < SPARED_OTHERS;
}

static inline bool spared_is_protected(const struct spared *spared)
{
	return spared && spared->as >= SPARED_PROTECTED;
}

struct process_guards {
	const struct config *config; /* its protect lines and its probes' daemons count */
	char *const *globs;	     /* further KIND:GLOB lines, or NULL */
	bool any_glob;		     /* a line with no kind counts too, as `*` does */
	struct host_view *host_view;
	GHashTable *log_readers; /* these four are sets of pids, and may be NULL */
	GHashTable *owners;	 /* of other runs that are live */
	GHashTable *makers;	 /* of agents that are wanted */
	GHashTable *at_work;	 /* those that still hang from a command that is being cancelled */

	/* With these two, a process may be known to have replaced a service. Both may be NULL. */
	struct store *store;
	const struct run *run;

	/* Asked about each agent that has a process. NULL if all of them stay. */
	bool (*agent_stays)(const char *id, const char *user, void *data);
	void *data;
};

/*
 * Maps pids to struct spared. A tree of the processes stays as a whole, since a parent passes its
 * signal on, and a server needs its workers.
 */
GHashTable *process_guards_find(const struct process_guards *process_guards,
				const GArray *processes);

/* The line among the configuration's and `globs` that matches "KIND:NAME", or NULL. */
const char *process_guards_glob(const struct process_guards *process_guards, const char *kind,
				const char *name);

/* Whether it is a run's watcher, Docker proxy or witness of signals. */
bool process_guards_is_ours(const struct process *process);
