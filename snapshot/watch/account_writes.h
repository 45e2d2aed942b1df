/*
 * The traces of the rows that were added to passwd or group during the run.
 *
 * An event does not say which row was written. A row is the work of whoever wrote the file between
 * two readings, so it is the run's only if all of them were.
 */
#pragma once

#include "policy/scope.h"
#include "snapshot/watch/origin.h"
#include "snapshot/watch/survey.h"
#include "snapshot/watch/trace_queue.h"

struct account_writes;

struct account_writes_spec {
	const char *path;
	const char *kind;	   /* NULL if its own traces are not wanted */
	const struct scope *scope; /* whose accounts get a TRACE_UID, or NULL */
};

/* Borrows all that it is given. Rows that exist now are nobody's. */
struct account_writes *account_writes_new(const struct account_writes_spec *spec,
					  struct trace_queue *queue);
void account_writes_free(struct account_writes *account_writes);

const char *account_writes_path(const struct account_writes *account_writes);

/* One round is: enter, read, enter, settle. */
void account_writes_enter(struct account_writes *account_writes, pid_t pid, struct origin *origin);
void account_writes_read(struct account_writes *account_writes, enum survey survey);
void account_writes_settle(struct account_writes *account_writes);
/* After a loss of events. */
void account_writes_doubt(struct account_writes *account_writes);

bool account_writes_needs_round(const struct account_writes *account_writes);
