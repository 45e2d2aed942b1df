/* Tells whether a name that was filled in for one agent could be another agent's as well. */
#pragma once

#include "snapshot/kinds/observer.h"

/* Whether an agent with this id is on the host or listed. Unknown counts as yes. */
bool neighbours_include(struct host_view *host_view, const char *id);

/* Whether a unit's name or an extra's path fits one of `texts` for an agent other than `id`. */
bool neighbours_share(struct host_view *host_view, const char *id, const GPtrArray *texts,
		      const char *name);

/* A unit's glob for one agent, or NULL if it needs a uid. The id in it matches only itself. */
char *neighbours_glob(const char *text, const char *id, gint64 uid);
