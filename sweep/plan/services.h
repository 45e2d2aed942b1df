/*
 * Which of a job's processes are meant to outlast it: one that takes the place of a process that
 * ran at the snapshot, and one that the job marked to stay in its runner's way.
 */
#pragma once

#include "snapshot/host/sockets.h"
#include "snapshot/store/runs.h"

/* For the run's snapshot: what runs now, where it listens, and the job's cookies. */
struct services_snapshot *services_snapshot_take(struct store *store);
/* In a transaction. It frees the snapshot. */
void services_snapshot_save(struct services_snapshot *snapshot, struct store *store,
			    const struct run *run);

/* Why the process stays, or NULL. */
char *services_reason(struct store *store, const struct run *run, struct sockets *sockets,
		      const struct process *process);

/* Why it cannot be told whether the process was marked to stay, or NULL. */
char *services_doubt(struct store *store, const struct run *run, const struct process *process);
/* Whether it has overwritten its words with a title, so that they name no files any more. */
bool services_lost_words(pid_t pid);

/*
 * Maps to its pid the resolved paths that its words and its environment name, those that small
 * files among them name, those that it has open, and all directories above them.
 */
void services_add_paths(struct open_files *open_files, pid_t pid, GHashTable *served);
