/* Keeps the sightings in step with the host and the probes, and tells each agent's past. */
#pragma once

#include "sweep/plan/candidate.h"
#include "sweep/plan/doubts.h"

/* One look at the host, and what the probes said afterwards. */
struct look {
	const struct scope *scope;
	const GPtrArray *inventory;
	gint64 looked_ms;
	bool whole; /* the inventory has every agent, so what it lacks is gone */
	const struct answers *answers;
	enum {
		ORPHANS_UNTOUCHED, /* not a pass of `reap`: only a listing counts */
		ORPHANS_IN_DOUBT,  /* a pass that could not tell who is unlisted */
		ORPHANS_COUNTED,   /* a pass in which every probe answered */
	} orphans;
	const struct doubts *doubts; /* may be NULL */
	bool remnants;		     /* the inventory is of those */
};

/* In a transaction. Its commit reports any failure. */
void memory_record(struct store *store, const struct look *look);
/* The same, with what was decided under that max_delete: who is protected, and who is over it. */
void memory_record_decisions(struct store *store, const struct look *look,
			     const GPtrArray *candidates, gint64 limit);

/* After a later question: records who is listed now, in case the daemon forgets them. */
bool memory_note_listings(struct store *store, const struct look *look, GError **error);

bool memory_recall(struct store *store, const struct answers *answers, const struct agent *agent,
		   struct past *past, GError **error);

/* Whether the latest round lists the agent, and whether the answers leave that open. */
bool look_lists(const struct look *look, const struct agent *agent);
bool look_doubts(const struct look *look, const struct agent *agent);
/* The id that the scope gives a part's name, or NULL. */
char *look_id_of(const struct look *look, const char *name);
