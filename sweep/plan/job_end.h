/* Holds a sweep back while the job's processes are finishing, for half of its time at most. */
#pragma once

#include "sweep/plan/request.h"

/* For all of the run's processes, but those that called the sweep or carry its output. */
void job_end_await_all(const struct request *request);
/* For these. It leaves in the array those that still run. */
void job_end_await(const struct request *request, GArray *processes);
