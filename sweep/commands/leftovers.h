/* The processes that a `run`'s command leaves: waits for them, ends them, and names them. */
#pragma once

#include "snapshot/host/live_config.h"
#include "sweep/commands/sweeper.h"
#include "sweep/lane/supervise.h"

typedef struct leftovers Leftovers;

/* Borrows all that it is given. `job_uid` is the one that the command runs as. */
struct leftovers *leftovers_new(struct store *store, const struct run *run,
				const struct live_config *live, uid_t job_uid);
void leftovers_free(struct leftovers *leftovers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Leftovers, leftovers_free)

/*
 * Call it when the command has ended, or its time is up. Waits, until the deadline at most, for
 * what is finishing. Under --enforce it then ends the rest.
 */
void leftovers_settle(struct leftovers *leftovers, struct supervisor *supervisor,
		      gint64 deadline_ms);

/* Names them: as strays where the run asks for processes, and otherwise in the notes. */
void leftovers_report(const struct leftovers *leftovers, struct sweeper *sweeper);
