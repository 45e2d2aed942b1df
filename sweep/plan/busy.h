/* The facts that need a look at the host's processes. */
#pragma once

#include "snapshot/kinds/host_view.h"
#include "sweep/plan/candidate.h"

struct busy {
	struct process_table *process_table; /* the sweep's, which outlasts each check */
	struct host_view *host_view;
};

/* Before a check, which goes by what this saw. */
void busy_look_again(struct busy *busy);

/* FACT_STRANGER and FACT_IN_USE. */
enum answer busy_stranger(struct busy *busy, const struct request *request,
			  struct candidate *candidate, char **why);
enum answer busy_in_use(struct busy *busy, const struct request *request,
			struct candidate *candidate, char **why);

/*
 * Whether any process has its uid or one of its subordinate uids. Given a removal, only one of its
 * own that has started since that began.
 */
enum answer busy_has_process(struct busy *busy, struct host_view *host_view,
			     const struct store *store, const struct agent *agent,
			     const struct removal *since, char **why);
