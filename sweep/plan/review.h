/* An audit that a person has read: the things in it, each pinned by its stamp. */
#pragma once

#include "sweep/plan/candidate.h"

typedef struct review {
	gint64 wall_ms;	  /* when the audit began, rounded down to a second */
	GHashTable *pins; /* see review_pin() */
} Review;

struct review *review_new(gint64 wall_ms);
void review_free(struct review *review);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Review, review_free)

/* The texts are as a report shows them. */
void review_pin(struct review *review, const char *id, const char *name, const char *stamp);

/* Why the agent may not be the one that was reviewed, or NULL. */
char *review_doubt(const struct review *review, struct store *store,
		   const struct candidate *candidate);
