/* What earlier commands saw. Each time is on the steady clock. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define SIGHTING_NEVER (-1)

/* Of an agent's present parts. */
struct past {
	gint64 born_ms;	     /* of its oldest part */
	gint64 unchanged_ms; /* since when all are known to be as they are */
	gint64 unlisted_ms;  /* since when every `reap` found it unlisted, or SIGHTING_NEVER */
	bool listed;

	/* These are recalled only for an agent that no probe lists now. */
	bool listers_retired;	  /* all that ever listed it */
	gint64 first_unlisted_ms; /* as unlisted_ms, but no doubt or protection sets it back */
	gint64 protected_ms;	  /* when it was last seen protected, or 0 */
	bool home_was_kept;	  /* it was once seen without an account */
	gint64 limit;		  /* the highest max_delete that has held it back, or -1 */
};

/* The probes stopped listing an agent that was still on the host. */
struct forgetting {
	char *part; /* the name of the agent's first part */
	gint64 noticed_ms;
	gint64 seen_ms; /* when it was last seen forgotten */
	/* The numbers are stored. A VOID one was an ordinary destroy, and is deleted. */
	enum { FORGETTING_OVER, FORGETTING_STANDS, FORGETTING_VOID } state;
};

#define FORGETTING_AT(all, i) (&g_array_index(all, struct forgetting, i))
