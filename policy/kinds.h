/* The table of kinds, kinds.def. Other code asks for a kind's role or traits, never for its id. */
#pragma once

#include <stdbool.h>

enum part_kind {
#define KIND(id, ...) PART_##id,
#include "policy/kinds.def"
#undef KIND
	PART_KIND_COUNT
};

/* The member of union resource_id that a part has. With ID_NONE, it has only a name. */
enum id_type {
	ID_NONE,
	ID_FILE,
	ID_ACCOUNT,
	ID_GROUP,
	ID_PROCESS,
	ID_IPC,
	ID_NETNS,
	ID_LINK,
	ID_DIGEST
};

enum role {
	ROLE_MAKES_AGENT, /* the scope has patterns for it, and it is stamped and watched */
	ROLE_GOES_ALONG,  /* it makes no agent, but is shown and guarded with one */
	ROLE_FOUND_LATE,  /* the system keeps it for an account, and only a removal looks for it */
	ROLE_STRAY,	  /* it belongs to no agent, and goes only where a run asks for its kind */
	ROLE_SUBKIND,	  /* the same, but it is asked for and reported as another kind */
};

/* A removal's steps. The account goes last, because that frees its uid. */
enum phase {
	PHASE_HOOK,
	PHASE_STOP,
	PHASE_KILL,
	PHASE_DETACH,
	PHASE_CLEAR,
	PHASE_DELETE_ACCOUNT,
	PHASE_DONE
};

/* The last two are for paths, and happen in PHASE_CLEAR whatever the remover did before. */
enum disposal { DISPOSAL_BY_REMOVER, DISPOSAL_QUARANTINED, DISPOSAL_ERASED };

enum trait {
	IS_ACCOUNT = 1 << 0,   /* its name is an account's */
	IS_HOME = 1 << 1,      /* it is an account's home directory */
	IS_REWRITTEN = 1 << 2, /* a write to it counts as making it */
	IS_REMADE = 1 << 3,    /* a daemon deletes it, and makes it again for the same agent */
	IS_BY_OWNER = 1 << 4,  /* only its uid ties it to the agent, which is whole without it */
	IS_PROCESS = 1 << 5,   /* its name is its pid */
	IS_GROUP = 1 << 6,     /* its name is a group's */
	IS_DEFINED = 1 << 7,   /* a [part NAME] section says what it is, and it has no dates */
	IS_REMNANT = 1 << 8,   /* it stands in for the parts of an agent that has none left */
	IS_ENGINES =
		1 << 9, /* a container engine keeps it, and it goes only if its kind is named */
	IS_VOLUME_DATA = 1 << 10, /* it is the directory that holds a volume's data */
	/* A home or scratch files: another one means another maker. A run's own is purged early. */
	IS_USER_DATA = 1 << 11,
};

extern const struct kind {
	const char *name; /* in reports, the configuration and the database */
	const char *noun;
	enum id_type id_type;
	enum role role;
	enum phase phase;
	enum disposal disposal;
	unsigned traits;
} kinds[PART_KIND_COUNT];

/* PART_KIND_COUNT if there is none. */
enum part_kind kind_named(const char *name);
/* The first that has all of the traits. */
enum part_kind kind_with(enum trait trait);

static inline bool kind_is(enum part_kind kind, enum trait trait)
{
	return kinds[kind].traits & trait;
}

static inline bool kind_is_path(enum part_kind kind)
{
	return kinds[kind].disposal != DISPOSAL_BY_REMOVER;
}
