/* The commands. Each prints what it has to say, and gives the exit status. */
#pragma once

#include "sweep/cli/arguments.h"

typedef int command_function(const struct arguments *arguments);

command_function command_snapshot, command_watch;	       /* command_snapshot.c */
command_function command_sweep, command_reap, command_audit;   /* command_sweep.c */
command_function command_run;				       /* command_run.c */
command_function command_restore;			       /* command_restore.c */
command_function command_why, command_history, command_doctor; /* command_explain.c */
command_function command_stamp, command_verify;		       /* command_verify.c */
