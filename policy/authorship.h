/* Whether a run is proved to have made a thing, of whatever kind. Does no I/O. */
#pragma once

#include "policy/verdict.h"

/* What the run's watcher recorded under a resource's name, held against what stands there now. */
struct writes {
	bool by_run, by_other;
	bool is_same;	       /* it has the identity that was recorded */
	bool is_lasting;       /* and that cannot have been given out again since the watch ended */
	bool is_watched_still; /* the watcher has just caught up */
};

enum writer {
	WRITER_UNSEEN,
	WRITER_OTHER,
	WRITER_MIXED,
	WRITER_STALE, /* the run wrote one like it, but this may be a later one */
	WRITER_RUN,
};

enum writer authorship_writer(const struct writes *writes);

/* What stands in the way of a proof, in the order in which it is looked for. */
enum flaw {
	FLAW_WATCH,	 /* no watcher can be believed, or the run's owner may have other jobs */
	FLAW_WRITES,	 /* the writer of some part is not WRITER_RUN */
	FLAW_UNDONE,	 /* a sweep put it back, and a sweep descends from the owner too */
	FLAW_MAKER_RUNS, /* its maker may be in mid-spawn */
	FLAW_CONTESTED,	 /* a run inside this one, or one with the same owner, may have made it */
	FLAW_NONE,
};

/* Finds one flaw out. It sets *why unless its answer is NO. */
typedef enum answer flaw_finder(enum flaw flaw, void *data, char **why);

/* The first flaw that is not ruled out. Only with FLAW_NONE is the thing the run's own. */
enum flaw authorship_judge(flaw_finder *find, void *data, char **why);
