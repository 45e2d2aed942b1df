/* A child that stands in our process group, to tell which signals were sent to all of the group. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* What ps calls it. A `pkill sweepsafe` that reached it would pass for a signal to the group. */
#define SIGNAL_WITNESS_NAME "signal-witness"

/*
 * The caller has blocked every signal. Gives its pid, and *fd to ask it by; or 0 and -1. Should the
 * caller be killed, it holds lock_fd, unless that is -1, for as long as `sibling` runs.
 */
pid_t signal_witness_start(int lock_fd, pid_t sibling, int *fd);
/* Whether it has had that signal from the same sender, or gets it within wait_ms. */
bool signal_witness_got(int fd, const siginfo_t *info, int wait_ms);
/* Ends and reaps it, and closes *fd. */
void signal_witness_end(pid_t pid, int *fd);
