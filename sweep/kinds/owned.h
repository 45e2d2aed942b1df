/* What is an account's only by its owner, and what the uid's next owner would get. */
#pragma once

#include "sweep/kinds/remover.h"

/* Leaves a run's own agent without the temporary files and segments that an outsider had a hand in.
 */
SIFT(owned_spare_outsiders);
