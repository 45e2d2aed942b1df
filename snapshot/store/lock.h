/* The locks in the state directory. Each is freed when its descriptor is closed. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct store;

/* Its bytes are the locks on runs and agents. */
#define LOCK_NAMES "sweep.lock"
#define LOCK_REAP "reap.lock"
#define LOCK_PURGE "purge.lock"

#define LOCK_STILL_TAKEN "another sweep was still at work at the deadline (--deadline)"
#define LOCK_AT_WORK_ON "another sweep is at work on %s"

/* Between two tries. FAULT_HELD_BACK once the deadline has passed. */
bool lock_pause(gint64 deadline_ms, GError **error);

/* Waits until the deadline, which may have passed. FAULT_HELD_BACK if it is still taken then. */
int lock_take(const struct store *store, const char *name, gint64 deadline_ms, GError **error);

/* The holder says when it means to be done, so that those who find it taken can judge it. */
void lock_promise(int fd, gint64 deadline_ms);
bool lock_is_overdue(const struct store *store, const char *name);

/* A descriptor that holds no name yet. Doctor can tell who has it, and until when they meant to. */
int lock_names_open(const struct store *store, gint64 deadline_ms, GError **error);
/* Each takes all of its names or none, and never waits. */
bool lock_run(int fd, const char *id);
/* Another scope may give the same agent another id, so this also takes its first part. */
bool lock_agent(int fd, const char *id, const GArray *parts);

struct lock_holder {
	pid_t pid;
	gint64 deadline_ms;
};

/* Whoever holds a run, an agent, or the turn to reap or purge. An array of struct lock_holder. */
GArray *lock_holders(const struct store *store);
