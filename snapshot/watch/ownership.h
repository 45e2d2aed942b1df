/* How many jobs a snapshot's owner may be running, as far as its caller's processes tell. */
#pragma once

#include "snapshot/store/runs.h"

/* `given` is whether --owner named it, and `named` whether the run has a --name. */
enum owner_jobs ownership_judge(const struct process *owner, bool given, bool named);

/*
 * The subshells of the owner in which that process runs, outermost first. In a subshell $$ is still
 * the shell outside, and GitLab's runner evaluates each script in one. An array of struct process.
 */
GArray *ownership_subshells(const struct process *owner, pid_t pid);
