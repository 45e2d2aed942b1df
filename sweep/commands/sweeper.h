/* What `sweep`, `run`, `reap` and `audit` do alike: plan, apply and report. */
#pragma once

#include "sweep/commands/commands.h"
#include "sweep/plan/planner.h"
#include "sweep/report/report.h"

typedef struct sweeper {
	/* The caller sets these. */
	const char *command;
	const struct arguments *arguments;
	struct output *output;
	gint64 deadline_ms;
	const GPtrArray *only;	     /* ids or account names that the operator chose, or NULL */
	const struct review *review; /* the plan that they come from, or NULL */
	bool reaping;		     /* `reap` or `audit`, rather than a job's own sweep */
	bool interruptible;	     /* a pending INT or TERM ends it after the batch in hand */
	bool purges;		     /* even when dry, which may take unmounting in a lane */
	bool has_waited;	     /* for the job's processes to finish */

	struct store *store;
	struct run *actor; /* see record.h; NULL for an audit, which records nothing */
	bool enforcing;
	bool keeps_run_open; /* a stray may go later, and only its run has the proof */
	bool awaits_maker;   /* something was kept only because its maker still runs */
	GArray *would_end;   /* struct process: those that a dry run has found due */
	struct report *report;
	struct process_table *process_table;
	struct planner *planner;
	struct progress progress;
	bool may_remove;   /* it enforces, and no other sweep has its run */
	int run_fd;	   /* holds the run that it sweeps */
	GHashTable *known; /* the tokens of the removals that were unfinished at known_ms */
	gint64 known_ms;
	GPtrArray *postponed; /* those of them that wait for the run's own agents */
} Sweeper;

/* From here on, no hang-up or closed pipe ends the process. */
bool sweeper_begin(struct sweeper *sweeper, struct store *store, struct run *actor, GError **error);
/*
 * Puts the report and the exit status in the output. *error is what ended the sweep, if anything
 * did; it moves into the report unless that is empty. `file` is the command's configuration.
 */
bool sweeper_end(struct sweeper *sweeper, const struct config_file *file, GError **error);
void sweeper_clear(struct sweeper *sweeper);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sweeper, sweeper_clear)

/*
 * Where it enforces, waits for another sweep of the same run, which may be NULL.
 * Missing its turn is no error: every leak is then kept.
 */
bool sweeper_take_turn(struct sweeper *sweeper, const struct run *run, GError **error);
void sweeper_end_turn(struct sweeper *sweeper);

/* One set of agents, under one scope and one set of probes. */
typedef struct task {
	struct request request; /* the caller sets its kind, run and unfinished */
	struct config *recorded;
	struct live_config *live;
	struct plan *plan;
	int held_fd; /* for unfinished removals: the lock on their agents */
} Task;

/* Takes `live`, which is NULL after an error. `source` has the scope, and is borrowed. */
bool task_begin(struct task *task, const struct sweeper *sweeper, const struct config_file *source,
		struct live_config *live, GError **error);
void task_clear(struct task *task);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Task, task_clear)

/* Fails before anything is touched if a privilege or the probes are missing. */
bool sweeper_check(const struct sweeper *sweeper, const struct task *task, GError **error);
bool sweeper_plan(struct sweeper *sweeper, struct task *task, GError **error);
/* Does nothing in a dry run. */
bool sweeper_apply(struct sweeper *sweeper, struct task *task, GError **error);
/* Reports and records the plan's entries, and keeps later tasks away from them. */
bool sweeper_conclude(struct sweeper *sweeper, const struct task *task, GError **error);
