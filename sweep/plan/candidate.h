/* One agent, and the evidence about it. A fact's gatherer sets *why unless its answer is NO. */
#pragma once

#include "policy/plan.h"
#include "snapshot/kinds/inventory.h"
#include "snapshot/store/claims.h"
#include "sweep/plan/request.h"

/* What earlier commands saw of an agent's present parts, on the steady clock. */
struct past {
	gint64 born_ms;	     /* of its oldest part */
	gint64 unchanged_ms; /* since when all are known to be as they are */
	gint64 unlisted_ms;  /* since when every earlier `reap` found it unlisted, or SIGHTING_NEVER
			      */
	bool listed;

	/* These are recalled only for an agent that no probe lists now. */
	bool listers_retired;	  /* all that ever listed it */
	gint64 first_unlisted_ms; /* as unlisted_ms, but no doubt or protection sets it back */
	gint64 protected_ms;	  /* when it was last seen protected, or 0 */
	bool home_was_kept;	  /* it was once seen without an account */
	gint64 limit;		  /* the highest max_delete that has held it back, or -1 */
};

struct candidate {
	struct plan_entry *entry; /* what the plan says of it */
	struct agent *agent;	  /* the latest look at it: the inventory's, or `later` */
	struct agent *later;
	const struct removal *unfinished; /* the removal that it resumes, or NULL */
	GArray *decided;		  /* its parts when it was found due, or NULL before that */
	struct claim *claim;		  /* of the request's run, or NULL */
	bool watched; /* the watcher saw the last write to each part, whoever made it */
	char *origin; /* what is known of who made it */
	struct past past;
	char *sign;    /* of life, if it is young and shows one */
	bool measured; /* its age counts from the last write inside its parts */

	struct evidence evidence;
	struct decision decision;
	char *reason;
};

static inline bool candidate_is_own(const struct candidate *candidate)
{
	return candidate->evidence.grounds & GROUND_OWN;
}

static inline bool candidate_is_due(const struct candidate *candidate)
{
	return candidate->decision.verdict == WOULD_DELETE;
}

static inline enum answer fact_unreadable(const GError *error, char **why)
{
	*why = g_strdup(error->message);
	return ANSWER_UNKNOWN;
}
