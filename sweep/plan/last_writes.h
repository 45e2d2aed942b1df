/*
 * What a dead run's processes write while a sweep ends them, with no watcher to see it. That is the
 * run's work too, in each thing of the run's that nobody else had touched by then.
 */
#pragma once

#include "snapshot/kinds/stray.h"
#include "sweep/plan/request.h"

/* Fills the look's `held_inodes` and `accounted`. It does nothing while the watch goes on. */
void last_writes_load(struct stray_view *stray_view, const struct request *request);
/* Before processes are ended: the names of the run's things that are untouched. May be NULL. */
GPtrArray *last_writes_expect(struct stray_view *stray_view, const struct request *request);
/* After that: records that all which was written to those so far is accounted for. */
void last_writes_account(const GPtrArray *names, const struct request *request);
