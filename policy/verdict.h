/* Decides one agent's fate from the evidence about it. Does no I/O. */
#pragma once

#include <stdbool.h>

enum answer { ANSWER_UNKNOWN, ANSWER_YES, ANSWER_NO };

enum verdict {
	KEPT_UNSURE,
	KEPT_PROTECTED,
	KEPT_LIVE,
	KEPT_SNAPSHOT,
	KEPT_PEER,
	KEPT_UNPROVED,
	KEPT_YOUNG,
	KEPT_BUSY,
	KEPT_LIMIT,
	WOULD_DELETE,
	DELETED, /* these two are what became of a WOULD_DELETE that was carried out */
	FAILED,
	VERDICT_COUNT,
};

/* The reasons to keep an agent, strongest first. */
enum fact {
	FACT_PROTECTED,
	FACT_LISTED, /* a probe that failed gives UNKNOWN, never NO */
	FACT_IN_SNAPSHOT,
	FACT_UNPROVED,	    /* it is a stray, which only a proof of its maker can condemn */
	FACT_UNWITNESSED,   /* every probe has retired */
	FACT_NEARLY_LISTED, /* a listed name that is no agent's could mean it */
	FACT_UNCHECKED,	    /* an answer may be no list at all */
	FACT_DOUBTFUL,	    /* what was read of it is malformed, ambiguous or out of date */
	FACT_PEER_MADE,
	FACT_PEER_OPEN, /* it appeared while a run that is still live was open */
	FACT_YOUNG,
	FACT_STRANGER, /* somebody else's process with its uid would block userdel */
	FACT_IN_USE,
	FACT_ALIVE, /* it shows a sign that somebody wants it, which outweighs its grounds */
	FACT_OVER_LIMIT,
	FACT_COUNT,
};

/* Why it would go. With none, it is by age alone. */
enum ground {
	GROUND_OWN = 1 << 0,	/* the run made it, and its makers have exited */
	GROUND_CHOSEN = 1 << 1, /* the operator named it */
	/* Its removal has begun. Whoever made it, others may have come to use it since. */
	GROUND_RESUMED = 1 << 2,
	GROUND_WAS_OWN = 1 << 3,  /* and that removal began as one of a run's own */
	GROUND_MADE = 1 << 4,	  /* a stray that the run made */
	GROUND_REMNANT = 1 << 5,  /* all that is left of an agent, so no tenant */
	GROUND_REVIEWED = 1 << 6, /* it is in an audit that the operator has read */
};

struct evidence {
	enum answer facts[FACT_COUNT];
	unsigned grounds;
};

struct decision {
	enum verdict verdict;
	enum fact fact; /* the one that decided, or FACT_COUNT for WOULD_DELETE */
};

/*
 * WOULD_DELETE only if every fact that applies is NO. An UNKNOWN one gives KEPT_UNSURE and is
 * named, so a caller may leave costly facts unknown until the decision turns on them.
 */
struct decision verdict_decide(const struct evidence *seen);

const char *verdict_name(enum verdict verdict);
/* Whether the agent was found abandoned, whatever then became of it. */
bool verdict_is_leak(enum verdict verdict);
/* Whether it is a keep that may not pass without a person's help. */
bool verdict_holds_back(enum verdict verdict);
