/* The strays' part of a run's sweep, which comes after its agents'. */
#pragma once

#include "sweep/commands/sweeper.h"
#include "sweep/plan/stray_family.h"

typedef struct strays {
	struct stray_setting setting;
	struct stray_sources *sources; /* NULL if the run asks for none */
	bool keep_run_open;	       /* one may go later, and only its run has the proof */
} Strays;

/* Before the task's agents are touched. */
void strays_begin(struct strays *strays, struct sweeper *sweeper, struct task *task);
void strays_clear(struct strays *strays);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Strays, strays_clear)

/* Learns from the task's plan, once that has been carried out. */
void strays_note_agents(struct strays *strays, const struct task *task);
/*
 * Plans, applies and reports either the processes, with what must go before them, or all that
 * comes after. True if any of it went, or would go. Trouble with one kind holds up no other.
 */
enum strays_stage { STRAYS_RUNNING, STRAYS_REST };
bool strays_sweep(struct strays *strays, struct sweeper *sweeper, enum strays_stage stage);

/*
 * Settles a stray's removal that was cut off, unless it is an account's: that one is taken up as an
 * agent's is. Any other is one step, which has either happened or is left to its run.
 */
bool strays_settle_unfinished(struct sweeper *sweeper, struct removal *removal, GError **error);
