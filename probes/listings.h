/* Asks the probes, side by side, and remembers every name that they gave during one command. */
#pragma once

#include "probes/listing.h"

/* How a probe answered the last time it was asked. */
struct probe_result {
	char *name;
	char *signature; /* all that makes its answer; another file's probe may share the name */
	char *failure;	 /* NULL if it answered */
	gint64 pid;	 /* as its configuration gives it, or 0 */
	bool retired;
	gint64 silent_pid; /* a `pid` that fitted no process when the probe failed, or 0 */
	guint round;	   /* the last that it was part of */
	gint64 asked_ms;
	gint64 duration_ms;
	struct listing *listing;
};

typedef struct listings {
	GPtrArray *results;  /* struct probe_result */
	GHashTable *listed;  /* name to the latest answer that had it */
	GPtrArray *hearings; /* owns those */
	const char *failed;  /* a probe of the last round that gave no answer, or NULL */
	guint round;	     /* how many there have been */
	guint answered;	     /* how many of its probes neither failed nor had retired */
	gint64 asked_ms;     /* when the last round began: its answers are no older */
	gint64 reuse_asked_ms, reuse_answered_ms; /* see listings_reuse() */
	gint64 answered_ms;			  /* when it ended */
} Listings;

enum daemon_state {
	DAEMON_OUT_OF_SIGHT, /* there is a sign that the number cannot be checked from here */
	DAEMON_RUNS,	     /* or the probe has no `pid` */
	DAEMON_NEVER_SEEN,   /* no process fits, but none was ever seen to */
	DAEMON_GONE,	     /* it was seen in this namespace, and has exited */
};

/* Looks at the daemon of the probe at that position, in any thread. */
typedef enum daemon_state daemon_looker(guint position, const void *data);

enum listings_tries { LISTINGS_WITH_RETRIES, LISTINGS_ONE_TRY };

struct listings *listings_new(void);
void listings_free(struct listings *listings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listings, listings_free)

/* One round. A probe that has used up its tries in an earlier round stays failed, unasked. */
void listings_ask(struct listings *listings, const GPtrArray *probes, enum listings_tries tries,
		  gint64 deadline_ms, daemon_looker *look, const void *data);

/* The next round leaves alone each probe that was asked, and that answered, after these times. */
void listings_reuse(struct listings *listings, gint64 asked_ms, gint64 answered_ms);

/* The probe that listed the name, or NULL. */
const char *listings_list(const struct listings *listings, const char *name);
/* A probe without a total whose latest answer had the name as a word, or NULL. */
const char *listings_mention(const struct listings *listings, const char *name);
/* The same for one of the answer's `fields`. */
const char *listings_print(const struct listings *listings, const char *field);
/* When the latest round that listed the name began, or -1. */
gint64 listings_listed_ms(const struct listings *listings, const char *name);
