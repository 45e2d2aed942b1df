/* Runs one command under a deadline, the same way under cron, sudo or a login. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define CHILD_SHELL(command) \
	((const char *const[]){ "bash", "-e", "-o", "pipefail", "-c", command, NULL })

struct child {
	const char *const *argv; /* looked up in a fixed PATH */
	const GPtrArray *env;	 /* "NAME=value" on top of the fixed environment; may be NULL */
	const char *user;	 /* NULL for the caller */
	gint64 deadline_ms;

	GString *output;	   /* receives stdout; if NULL, it counts as stderr */
	size_t output_limit_bytes; /* more is a failure */
	/*
	 * How long a background process may hold stdout open after the command has exited. With 0,
	 * output is whole only at its end of file.
	 */
	gint64 straggler_grace_ms;

	/* A query: it dies with sweepsafe, and leaves nothing behind in its process group. */
	bool disposable;
	const int *lock_fd; /* a lock that it holds too, should it outlive sweepsafe; may be NULL */

	int status; /* set by child_run(): the exit status, or -1 if there is none */
};

/*
 * True only if it exits 0 in time. It has no stdin and a session of its own, which is killed at
 * the deadline. An error quotes the end of its stderr. Safe in any thread.
 */
bool child_run(struct child *child, GError **error);

/* Whether child_run() would find this program. */
bool child_program_exists(const char *name);
