/* What `doctor` has to say of Docker and Podman. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef void engine_checks_say(bool is_sound, const char *subject, const char *text, void *data);

/* `strays` are the configuration's, or NULL. It says nothing of an engine that is neither there
 * nor asked for. */
void engine_checks_run(const char *strays, gint64 deadline_ms, engine_checks_say *say, void *data);
