/*
 * Passes signals on to a child, so that each arrives once.
 *
 * The child shares our process group, as it would share its caller's. A signal for the group, as
 * from a terminal, has therefore reached it already, and the kernel does not say which kind a
 * signal was. So a second child, the witness, stands in the group and only collects signals. What
 * it got too is not passed on.
 */
#pragma once

#include <glib.h>
#include <signal.h>
#include <stdbool.h>

struct signal_relay {
	sigset_t callers_mask;
	pid_t child; /* 0 before it starts and after it has ended */
	pid_t witness;
	int witness_fd;
	int lock_fd;	 /* see signal_witness_start(); -1 unless the caller sets it */
	int stop_signal; /* what has stopped the child, or 0 */
	bool told_to_stop;
	struct group_signal {
		pid_t sender;
		gint64 at_ms;
	} latest[NSIG];
};

/* One signal that came, and was dealt with. */
struct relayed {
	int number; /* 0 if none came, or only word of a child */
	pid_t sender;
	bool to_group;
};

/* timeout(1) sends one signal twice, to the process and to its group, within this time. */
#define SIGNAL_ECHO_MS 100

/* Blocks every signal, for good. Call it before the fork. */
void signal_relay_block(struct signal_relay *relay);
/* Call it after the fork, and before the child can have set up a handler. */
void signal_relay_begin(struct signal_relay *relay, pid_t child);

/*
 * Reaps every child that has ended, and stops this process while job control has stopped the child.
 * When that one has ended, sets *wait_status and relay->child to 0. False if no child is left.
 */
bool signal_relay_reap(struct signal_relay *relay, int *wait_status);
/* Waits for one signal, or until that time. */
struct relayed signal_relay_await(struct signal_relay *relay, gint64 until_ms);

/* INT, TERM, HUP and QUIT. */
bool signal_is_cancel(int number);
