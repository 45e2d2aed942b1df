#include "policy/base/fault.h"
#include "snapshot/watch/link.h"
#include "snapshot/watch/lost_runs.h"
#include "sweep/commands/sweep_run.h"

#include <unistd.h>

static struct run *run_find(struct store *store, const char *key, GError **error)
{
	struct run *run = NULL;
	g_autoptr(GPtrArray) lost = lost_runs_find(store, NULL);

	/* First, since an older copy may know an earlier run of the same name. */
	if (lost && lost_runs_pick(lost, key))
		lost_runs_refuse(store, key, error);
	else if (runs_find(store, key, &run, error) && !run)
		fault(error,
		      "there is no run %s in %s; use the id that `sweepsafe snapshot` printed, as "
		      "the same user, unless the database was replaced since",
		      key, store_directory(store));
	return run;
}

/* Two jobs can come to share a name, and the one that was refused it is still sent to sweep. */
static bool caller_check(struct store *store, const struct run *run, const char *key,
			 gint64 deadline_ms, GError **error)
{
	if (g_str_equal(key, run->id) || !run_goes_on(store, run))
		return true;

	g_autoptr(GArray) line = process_ancestry(getpid());
	return (run->pid_space == process_pid_space() &&
		(process_is_among(&run->owner, line) ||
		 link_drain(store, run, getpid(), deadline_ms) == LINK_DRAINED_AND_OURS)) ||
	       fault(error,
		     "%s names run %s, whose job is still running and did not start this command; "
		     "to sweep it all the same, give --run %s",
		     key, run->id, run->id);
}

bool command_sweep(const struct arguments *arguments, struct output *output, GError **error)
{
	g_autoptr(Store) store = NULL;
	g_autoptr(Run) run = NULL;
	g_auto(ConfigFile) given = { 0 };
	g_auto(Sweeper) sweeper = { .command = "sweep",
				    .arguments = arguments,
				    .output = output,
				    .deadline_ms = arguments_deadline_ms(arguments),
				    .interruptible = true };

	if (!arguments->run)
		return fault_as(error, FAULT_USAGE,
				"there is no run to sweep; give --run the id that `sweepsafe "
				"snapshot` printed");
	if (!arguments->config || config_file_read(arguments->config, &given, error))
		store = store_open(arguments->state_dir, STORE_WRITE, sweeper.deadline_ms, error);
	run = store ? run_find(store, arguments->run, error) : NULL;
	if (!run || (arguments->enforce &&
		     !caller_check(store, run, arguments->run, sweeper.deadline_ms, error)))
		return false;
	if (sweeper_begin(&sweeper, store, run, error))
		sweep_run(&sweeper, run, &given, error);
	return sweeper_end(&sweeper, given.path ? &given : &run->config, error);
}
