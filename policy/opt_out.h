/*
 * A runner ends the processes that carry its job's cookie in their environment, so a job marks a
 * process to stay by changing that. These are the runners' rules. Does no I/O.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Words that stand for the cookies in the job's own environment, without giving them away. */
GPtrArray *opt_out_cookies(char **environment);

/* The variable by which a process with this environment is marked to stay, or NULL. */
const char *opt_out_variable(char **environment, gboolean (*job_had)(const char *word, void *data),
			     void *data);

/*
 * A cookie of the job's that the process may have been marked by, and has wiped out since, as nginx
 * and Redis do to make room for a title. NULL if there is none.
 */
const char *opt_out_variable_wiped(char **environment,
				   gboolean (*job_had)(const char *word, void *data), void *data);
