/* What earlier commands saw of each part: since when it is unchanged, and whether it was listed. */
#pragma once

#include "policy/past.h"
#include "snapshot/kinds/inventory.h"
#include "snapshot/store/store.h"

/* Who has listed this very thing. The numbers are stored. */
enum listers {
	LISTERS_NONE,
	LISTERS_LASTING,
	LISTERS_WITH_PID, /* only probes that can retire, each of which has a remark */
};

struct sighting {
	struct part stamp; /* only kind, name, the stamp and its activity */
	gint64 born_ms;	   /* its birth on the steady clock, as judged when it was first seen */
	gint64 unchanged_ms;
	gint64 unlisted_ms; /* every `reap` since then found it unlisted; or SIGHTING_NEVER */
	enum listers listed;
};

/* Fills all but kind and name, which say what to look for. *known is false if it was never seen. */
bool sightings_find(struct store *store, struct sighting *sighting, bool *known, GError **error);

/* These go in a transaction. */
void sightings_save(struct store *store, const struct sighting *sighting);
void sightings_forget(struct store *store, const char *part_name);
/*
 * For a part that was absent at looked_ms; a sighting made since then stays. It may only have been
 * out of sight, under a private /tmp or before a mount, so that it was listed is kept for a week.
 */
void sightings_miss(struct store *store, const char *part_name, gint64 looked_ms);
void sightings_prune(struct store *store);

/* The name of every part that was in sight at the last look. */
GPtrArray *sightings_names(struct store *store, GError **error);

/* A named number that goes with a sighting, for as long as its part is the same thing. */
#define REMARK_UNLISTED "unlisted"   /* its unlisted_ms, before a doubt set that back */
#define REMARK_PROTECTED "protected" /* when it was last seen to be */
#define REMARK_LIMIT "limit"	     /* the highest max_delete that has held it back */
#define REMARK_KEPT_HOME "kept home" /* it was seen without an account */
#define REMARK_LISTER "listed by "   /* and a probe's name: that probe's pid */

typedef void remark_reader(const char *what, gint64 value, void *data);

bool sightings_read_remarks(struct store *store, const struct sighting *sighting,
			    remark_reader *read, void *data, GError **error);
/* These two go in a transaction. */
void sightings_remark(struct store *store, const struct sighting *sighting, const char *what,
		      gint64 value);
void sightings_withdraw(struct store *store, const struct sighting *sighting, const char *what);
