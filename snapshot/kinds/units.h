/* An agent's systemd units: those that the scope names, and its user manager. */
#pragma once

#include "probes/child.h"

#define UNIT_USER_MANAGER "user@{uid}.service"

/* Runs systemctl. Options may follow the verb. A unit that is not loaded is no failure. */
bool units_call(const char *verb, const GPtrArray *names, struct child *child, GError **error);
