/* What earlier commands saw of each part: since when it is unchanged, and whether it was listed. */
#pragma once

#include "snapshot/inventory.h"
#include "snapshot/store/store.h"

#define SIGHTING_NEVER (-1)

struct sighting {
	struct part stamp; /* only kind, name, the stamp and active_ns */
	gint64 born_ms;	   /* its birth on the steady clock, as judged when it was first seen */
	gint64 unchanged_ms;
	gint64 unlisted_ms; /* every `reap` since then found it unlisted; or SIGHTING_NEVER */
	bool listed;	    /* a probe has listed this very thing */
};

/* Fills all but kind and name, which say what to look for. *known is false if it was never seen. */
bool sightings_find(struct store *store, struct sighting *sighting, bool *known, GError **error);

/* These two go in a transaction. */
void sightings_save(struct store *store, const struct sighting *sighting);
/* For a part that was absent at looked_ms. A sighting made since then stays. */
void sightings_forget(struct store *store, const char *part_name, gint64 looked_ms);

/* The name of every part on record. */
GPtrArray *sightings_names(struct store *store, GError **error);
