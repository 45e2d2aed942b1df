/* FACT_ALIVE: the signs that an agent which no probe lists may be a tenant. Does no I/O. */
#pragma once

#include "policy/config.h"
#include "policy/past.h"
#include "policy/verdict.h"

enum life_sign {
	LIFE_NONE,
	LIFE_WAS_LISTED,
	LIFE_RUNS,
	LIFE_FORGOTTEN_TOO, /* a probe has forgotten another agent */
	LIFE_KEPT_HOME,
};

struct life_evidence {
	enum spare_forgotten spares;
	unsigned grounds;
	const struct past *past;
	const GArray *forgettings; /* may be NULL */
	bool is_scrap;	    /* tenants have accounts, and it has no account, home or defined part */
	bool has_kept_home; /* its home is without an account, or once was */
	/* Whether it has a process. For a removal that goes on, `runs_anew` leaves out the old
	 * ones. */
	enum answer runs, runs_anew;
};

/* *sure is false if the sign rests on processes that could not be read. */
enum life_sign life_rule_judge(const struct life_evidence *seen, bool *sure);
/* Whether the judgement can turn on `runs` or `runs_anew`. If not, they may stay unknown. */
bool life_rule_needs_processes(const struct life_evidence *seen);

/* A forgetting that may have struck an agent with this past too, or NULL. */
const struct forgetting *life_rule_forgetting(const GArray *forgettings, const struct past *past);
