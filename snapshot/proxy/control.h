/* Starts, asks and stops a run's proxy, from another process. */
#pragma once

#include "snapshot/store/runs.h"

/* Whether it is a socket that the caller may use. */
bool control_can_reach(const char *engine);

/*
 * For a run that is opening, and looks at an engine's objects: records which Docker socket it uses,
 * if there is one. Only if it names their kinds does it get a proxy, or a warning of any trouble.
 */
void control_start(struct store *store, const struct run *run, gint64 deadline_ms,
		   GPtrArray *warnings);
/* The socket that was recorded, or NULL. */
char *control_engine(struct store *store, const struct run *run);

/*
 * The DOCKER_HOST for a job with that environment. NULL if the run has no proxy, or with a warning
 * if the job must go on without the proxy.
 */
char *control_hand_out(struct store *store, const struct run *run, char **environment,
		       GPtrArray *warnings);
/* Whether a job has been given that. */
bool control_is_handed_out(const struct store *store, const struct run *run);

/* Waits until all that the job has asked the engine to create has its trace. */
void control_settle(const struct store *store, const struct run *run, gint64 deadline_ms);
/* The set of mentions of all that its job has used. NULL if that cannot be told. */
GHashTable *control_uses(const struct store *store, const struct run *run, gint64 deadline_ms);
/* Does not wait for it to exit. Also clears away what one that was killed has left. */
void control_stop(struct store *store, const struct run *run);
