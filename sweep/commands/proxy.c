/* `env`, and the hidden commands that are a run's proxy and its standby. */
#include "policy/base/fault.h"
#include "snapshot/engine/address.h"
#include "snapshot/host/privileges.h"
#include "snapshot/proxy/control.h"
#include "snapshot/proxy/server.h"
#include "snapshot/proxy/standby.h"
#include "sweep/commands/commands.h"

#include <sys/prctl.h>
#include <unistd.h>

/* sudo strips the variables by which the job may have chosen its engine. */
static char **callers_environment(void)
{
	g_autoptr(GArray) line = process_ancestry(getppid());
	guint count = 0;

	while (count < line->len &&
	       g_str_equal(g_array_index(line, struct process, count).name, "sudo"))
		count++;
	return count ? process_strings(g_array_index(line, struct process, count - 1).pid,
				       "environ")
		     : g_get_environ();
}

bool command_env(const struct arguments *arguments, struct output *output, GError **error)
{
	g_auto(GStrv) environment = callers_environment();
	g_autoptr(Run) run = NULL;

	if (!arguments->run)
		return fault_as(
			error, FAULT_USAGE,
			"there is no run; give --run the id that `sweepsafe snapshot` printed");

	g_autoptr(Store) store = privileges_keep(PRIVILEGES_READ, error)
					 ? store_open(arguments->state_dir, STORE_READ,
						      arguments_deadline_ms(arguments), error)
					 : NULL;
	if (!store || !runs_find(store, arguments->run, &run, error))
		return false;
	if (!run || !run_is_live(store, run))
		return fault(error, "there is no live run %s in %s", arguments->run,
			     store_directory(store));

	g_autofree char *host = control_hand_out(store, run, environment, output->messages);
	g_autofree char *quoted = host ? g_shell_quote(host) : NULL;
	if (host)
		g_string_printf(output->text, "export " ADDRESS_VARIABLE "=%s\n", quoted);
	return true;
}

static bool proxy_run(const struct arguments *arguments, GError **error)
{
	g_autoptr(Store) store = privileges_keep(PRIVILEGES_OBSERVE, error)
					 ? store_open(arguments->state_dir, STORE_WRITE,
						      arguments_deadline_ms(arguments), error)
					 : NULL;
	g_autoptr(Run) run = NULL;

	if (!store || !runs_find(store, arguments->run, &run, error))
		return false;
	if (!run)
		return fault(error, "a proxy starts only with its run");
	return server_run(store, run, arguments->operands[0], STDOUT_FILENO, error);
}

/* Their stdout is a pipe to the snapshot, which turns a complaint into a warning. */
static bool complaint_pass(struct output *output, GError **error)
{
	if (*error) {
		g_string_printf(output->text, "%s\n", (*error)->message);
		output->status = fault_status(*error);
	}
	g_clear_error(error);
	return true;
}

bool command_proxy(const struct arguments *arguments, struct output *output, GError **error)
{
	prctl(PR_SET_NAME, "sweepsafe");
	proxy_run(arguments, error);
	return complaint_pass(output, error);
}

bool command_standby(const struct arguments *arguments, struct output *output, GError **error)
{
	const char *argv[] = { "sweepsafe",
			       PROXY_COMMAND,
			       "--run",
			       arguments->run,
			       "--state-dir",
			       arguments->state_dir,
			       arguments->operands[0],
			       NULL };

	prctl(PR_SET_NAME, "sweepsafe");
	if (privileges_keep(PRIVILEGES_OBSERVE, error))
		standby_run(argv, error);
	return complaint_pass(output, error);
}
