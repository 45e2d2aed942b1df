/* One part of an agent, stamped so that it can be told from a later one with the same name. */
#pragma once

#include "policy/resource_id.h"
#include "policy/scope.h"
#include "policy/verdict.h"

#include <sys/types.h>

struct part {
	enum part_kind kind;
	char *name; /* the account's name, or the path as the scope spells it */

	union resource_id id; /* kinds[kind].id_type says which member */

	/* Wall-clock times, 0 if unknown. These and the rest are not stored with a stamp. */
	gint64 placed_ns; /* made, rewritten or moved here */
	gint64 active_ns; /* the newest change inside it, where somebody looked */
	gint64 activity;  /* a digest of the dates inside it, if they were all read */
	uid_t owner;
	bool is_directory;
	const char *label; /* of a defined part, its section's name, interned; otherwise NULL */
};

/* An empty array of struct part, which owns their names. */
GArray *parts_new(void);
#define PART_AT(parts, i) (&g_array_index(parts, struct part, i))

/* Its kind, as reports call it. */
const char *part_kind_name(const struct part *part);
/* The same thing, though perhaps rewritten. */
bool part_is_same(const struct part *one, const struct part *other);

/* When a file was made. 0 if that is unknown, or if the part is no file. */
gint64 part_born_ns(const struct part *part);

/* Its stamp as one word, for reports. */
char *part_stamp_text(const struct part *part);

/* Adds a copy, in place of any part with the same name and label. */
void parts_put(GArray *parts, const struct part *part);
/* A new array with the parts of both. */
GArray *parts_join(const GArray *one, const GArray *other);
const struct part *parts_find(const GArray *parts, const char *name);
/* The first whose kind has the trait, or NULL. */
const struct part *parts_with(const GArray *parts, enum trait trait);

/* The uid of the account among them, or -1. */
gint64 parts_uid(const GArray *parts);

/* A part of `now` that `earlier` lacks, or that was replaced or rewritten since. NULL if none. */
const struct part *parts_changed(const GArray *earlier, const GArray *now);
/* The first that is new or replaced. Unlike a rewrite, a rename there and back does not count. */
const struct part *parts_replaced(const GArray *earlier, const GArray *now);
/* The IS_USER_DATA part of `now`, such as a home, if `earlier` had a different one. */
const struct part *parts_other_home(const GArray *earlier, const GArray *now);
/* Whether some file or directory is the same thing in both. */
bool parts_overlap(const GArray *one, const GArray *other);

/* The stored form: a line for each, its kind, its stamp, and its name in C escapes. */
char *parts_format(const GArray *parts);
/* NULL if the text is damaged. */
GArray *parts_parse(const char *text);
