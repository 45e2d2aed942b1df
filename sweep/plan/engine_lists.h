/* Whether a sweep's lists of the engines' objects hold all that its run has made. */
#pragma once

#include "snapshot/engine/engines.h"
#include "sweep/plan/request.h"

/* Turns zeroed `engines` to the run's Docker, if any, and waits for the creates that are under way.
 */
void engine_lists_open(struct engines *engines, const struct request *request);

/* False if an engine has failed. The code is FAULT_USAGE if the run made nothing of the kind. */
bool engine_lists_check(const struct engines *engines, const struct request *request,
			enum part_kind kind, GError **error);
