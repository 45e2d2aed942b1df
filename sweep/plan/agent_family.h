/* How agents are planned. A remnant is an agent without a primary part, and has its own proof. */
#pragma once

#include "sweep/plan/sources.h"

extern const struct family agent_family;
