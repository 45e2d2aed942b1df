/*
 * Decides who made what has just appeared in one directory.
 *
 * An event gives a name and a pid, not a file. The kernel merges one process's events on a name,
 * and so loses their order, and it reports a hard link as a creation. So a name is the run's only
 * if nobody else touched it before it was stamped, and the stamp shows a file born at that time, or
 * one of the run's that has just left another name here.
 */
#pragma once

#include "snapshot/watch/directories.h"
#include "snapshot/watch/origin.h"

struct arrivals;

struct file_stamp {
	gint64 inode;
	gint64 born_ns; /* 0 if the file system does not say */
};

/* What was known to have a name before an event on it. */
struct occupant {
	struct file_stamp stamp;
	bool is_own;
};

struct arrivals *arrivals_new(void);
void arrivals_free(struct arrivals *arrivals);

/* `since_ns` is a wall time before the event. `occupant` may be NULL. */
void arrivals_enter(struct arrivals *arrivals, const struct change *change, struct origin *origin,
		    gint64 since_ns, const struct occupant *occupant);
/* After a loss of events: none of those that wait can be proved. */
void arrivals_doubt(struct arrivals *arrivals);
bool arrivals_are_waiting(const struct arrivals *arrivals);

/* The events that came before this must be entered before they are settled. */
void arrivals_stamp(struct arrivals *arrivals, int dir_fd);

/* `origin` is NULL if the maker is unknown. */
typedef void arrival_taker(const char *name, const struct file_stamp *stamp, struct origin *origin,
			   bool was_renamed, void *data);
/* Hands over those that exist, and that have had no event since their stamp. */
void arrivals_settle(struct arrivals *arrivals, arrival_taker *take, void *data);
