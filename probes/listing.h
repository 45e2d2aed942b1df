/* Reads what a probe printed. Does no I/O. */
#pragma once

#include "policy/config.h"

#define LISTING_LIMIT_BYTES ((size_t)64 << 20)
#define LISTING_LIMIT_NAMES 1000000

/* `ids`, `words` and `fields` are sets of strings. */
typedef struct listing {
	GHashTable *ids;
	GHashTable *words;    /* every word of an answer that no total vouches for */
	GHashTable *fields;   /* the same text, split only at blanks and separators */
	char *unchecked_line; /* its first line, if no pattern showed it to be a list; or NULL */
} Listing;

struct listing *listing_new(void);
void listing_free(struct listing *listing);
/* For an answer that failed or means nobody. Its ids stay. */
void listing_forget_text(struct listing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listing, listing_free)

/*
 * Fills an empty listing, and rewrites `text` on the way. False unless the answer is whole: half
 * a list would condemn the other half. Ids read before a failure stay, as reasons to keep.
 */
bool listing_read(const struct probe *probe, GString *text, struct listing *listing,
		  GError **error);

/* Whether the name stood in the answer as a whole word, caught as an id or not. */
bool listing_mentions(const struct listing *listing, const char *name);
