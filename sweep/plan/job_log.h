/* What carries a job's output: ending or removing any of it would cut the log off. */
#pragma once

#include "snapshot/host/open_files.h"
#include "snapshot/host/process.h"

/*
 * Those of the processes that read what this one, or an ancestor up to the owner, writes into a
 * pipe, and those that read from them in turn. A set of pids.
 */
GHashTable *job_log_readers(struct open_files *open_files, const GArray *processes,
			    const struct process *owner);

/* The paths that this process, those ancestors and the readers have open. */
GPtrArray *job_log_files(struct open_files *open_files, const struct process *owner,
			 GHashTable *readers);

/* This process and its ancestors, up to the owner if that is one of them. */
GArray *job_log_writers(const struct process *owner);
