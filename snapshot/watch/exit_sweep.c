#include "snapshot/watch/exit_sweep.h"

#include <signal.h>
#include <stdio.h>

static void signals_unblock(G_GNUC_UNUSED void *unused)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

pid_t exit_sweep_start(struct store *store, const struct run *run, int report_fd)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	g_strv_builder_add_many(builder, "/proc/self/exe", "sweepsafe", "sweep", "--run", run->id,
				"--enforce", "--state-dir", store_directory(store), NULL);
	for (char **flag = run->exit_flags; flag && *flag; flag++)
		g_strv_builder_add(builder, *flag);

	g_auto(GStrv) argv = g_strv_builder_end(builder);
	g_autoptr(GError) error = NULL;
	g_autoptr(Run) now = NULL;
	GPid pid = 0;

	if (run->sweeps_on_exit && runs_find(store, run->id, &now, &error) && now &&
	    now->state == RUN_OPEN && now->sweeps_on_exit && now->swept != SWEPT_DRY)
		g_spawn_async_with_fds(
			"/", argv, NULL, G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_DO_NOT_REAP_CHILD,
			signals_unblock, NULL, &pid, -1, report_fd, report_fd, &error);
	if (error)
		dprintf(report_fd, "cannot start the sweep: %s\n", error->message);
	return error ? 0 : pid;
}
