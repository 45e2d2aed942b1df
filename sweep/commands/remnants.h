/* The remnants' part of a sweep, a reap or an audit, which comes after all else. */
#pragma once

#include "sweep/commands/sweeper.h"

/*
 * Plans, applies and reports them, for the task's request and in place of its agents. What a dead
 * run cannot prove its own is left to the watch for orphans.
 */
bool remnants_sweep(struct sweeper *sweeper, struct task *task, GError **error);
