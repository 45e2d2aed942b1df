#include "sweep/plan/process_guards.h"

#include "policy/base/descriptor.h"
#include "policy/config.h"
#include "policy/tool_habits.h"
#include "snapshot/host/open_files.h"
#include "snapshot/host/process_names.h"
#include "snapshot/host/signal_witness.h"
#include "snapshot/kinds/stray.h"
#include "snapshot/proxy/server.h"
#include "snapshot/proxy/standby.h"
#include "snapshot/watch/watcher.h"
#include "sweep/plan/finishing.h"
#include "sweep/plan/services.h"

#include <fcntl.h>
#include <unistd.h>

#define PID(process) GINT_TO_POINTER((process)->pid)
#define PROCESS_AT(processes, i) (&g_array_index(processes, struct process, i))

/* Each gives the reason, or NULL. */
#define REASON(name) \
	char *name(G_GNUC_UNUSED const struct process_guards *process_guards, \
		   const struct process *process)

static bool has(GHashTable *pids, const struct process *process)
{
	return pids && g_hash_table_contains(pids, PID(process));
}

static bool glob_fits(const struct process_guards *process_guards, const char *glob, const char *id)
{
	return (process_guards->any_glob || strchr(glob, ':')) && config_glob_covers(glob, id);
}

const char *process_guards_glob(const struct process_guards *process_guards, const char *kind,
				const char *name)
{
	g_autofree char *id = g_strconcat(kind, ":", name, NULL);
	const GPtrArray *lines = process_guards->config->protect;

	for (char *const *glob = process_guards->globs; glob && *glob; glob++)
		if (glob_fits(process_guards, *glob, id))
			return *glob;
	for (guint i = 0; i < lines->len; i++)
		if (glob_fits(process_guards, lines->pdata[i], id))
			return lines->pdata[i];
	return NULL;
}

static REASON(carries_log)
{
	return has(process_guards->log_readers, process) ? g_strdup("carries the job's log") : NULL;
}

bool process_guards_is_ours(const struct process *process)
{
	g_auto(GStrv) words = process_strings(process->pid, "cmdline");
	const char *command = words[0] ? words[1] : NULL;

	return g_str_equal(process->name, SIGNAL_WITNESS_NAME) ||
	       g_strcmp0(command, PROXY_COMMAND) == 0 || g_strcmp0(command, STANDBY_COMMAND) == 0 ||
	       g_strcmp0(command, WATCHER_COMMAND) == 0;
}

static REASON(attends_run)
{
	return process_guards_is_ours(process)
		       ? g_strdup("is sweepsafe's own, and ends with its run")
		       : NULL;
}

static REASON(is_agents)
{
	const char *user = host_view_agent_with_uid(process_guards->host_view, process->uid);
	g_autofree char *id =
		user ? scope_match(process_guards->host_view->scope,
				   scope_pattern(process_guards->host_view->scope, IS_ACCOUNT),
				   user)
		     : NULL;

	return id && (!process_guards->agent_stays ||
		      process_guards->agent_stays(id, user, process_guards->data))
		       ? g_strdup_printf("is the agent %s's", id)
		       : NULL;
}

static REASON(matches_protect)
{
	if (!process_guards->globs && process_guards->config->protect->len == 0)
		return NULL;

	g_auto(GStrv) names = process_aliases(process);
	g_autofree char *label =
		sockets_label(host_view_sockets(process_guards->host_view), process);
	g_autofree char *pid = g_strdup_printf("%d", process->pid);
	const char *glob = process_guards_glob(process_guards, "process", label);

	if (!glob)
		glob = process_guards_glob(process_guards, "process", pid);
	for (char **name = names; *name && !glob; name++)
		glob = process_guards_glob(process_guards, "process", *name);
	return glob ? g_strdup_printf("matches protect = %s", glob) : NULL;
}

static REASON(serves_tenants)
{
	const GPtrArray *probes = process_guards->config->probes;

	for (guint i = 0; i < probes->len; i++)
		if (((struct probe *)probes->pdata[i])->pid == process->pid)
			return g_strdup_printf("is the daemon of probe %s",
					       ((struct probe *)probes->pdata[i])->name);
	return has(process_guards->makers, process) ? g_strdup("made an agent that is live") : NULL;
}

static REASON(owns_run)
{
	return has(process_guards->owners, process) ? g_strdup("owns a run that is still live")
						    : NULL;
}

/* A job that restarts a service becomes its ancestor. */
static REASON(is_service)
{
	return process_guards->run
		       ? services_reason(process_guards->store, process_guards->run,
					 host_view_sockets(process_guards->host_view), process)
		       : NULL;
}

static REASON(is_tools_daemon)
{
	g_auto(GStrv) words = process_strings(process->pid, "cmdline");
	const char *tool = tool_keeping_process(process->name, words);

	return tool ? g_strdup_printf("is a daemon that %s keeps on purpose", tool) : NULL;
}

static REASON(is_default_tmux)
{
	g_autoptr(GPtrArray) addresses =
		g_str_has_prefix(process->name, "tmux")
			? sockets_addresses(host_view_sockets(process_guards->host_view),
					    process->pid)
			: NULL;

	for (guint i = 0; addresses && i < addresses->len; i++)
		if (g_str_has_suffix(addresses->pdata[i], "/default"))
			return g_strdup("is its account's default tmux server, where anybody may "
					"have a session");
	return NULL;
}

/* An engine moves what belongs to a container into a cgroup with one of these names. */
static bool has_container_cgroup(const struct process *process)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/cgroup", process->pid);
	g_autoptr(GString) its = descriptor_read_at(AT_FDCWD, path, 1 << 16);
	g_autoptr(GString) ours = descriptor_read_at(AT_FDCWD, "/proc/self/cgroup", 1 << 16);

	return its && ours && !g_string_equal(its, ours) &&
	       g_regex_match_simple("/(?:libpod|docker|lxc|machine\\.slice|kubepods|crio-)",
				    its->str, G_REGEX_RAW, 0);
}

/* Podman 3's helpers for ports and names, which only their arguments give away. */
static bool has_helpers_words(const struct process *process)
{
	g_auto(GStrv) words = process_strings(process->pid, "cmdline");

	for (char **word = words; *word; word++)
		if (g_str_equal(*word, "containers-rootlessport") ||
		    strstr(*word, "/containers/cni/dnsname/"))
			return true;
	return false;
}

/* A job that restarts somebody's container becomes the ancestor of all of it. */
static REASON(serves_container)
{
	static const char *const helpers[] = {
		"conmon",	"conmonrs",   "containerd",	"containerd-shim",
		"dockerd",	"lxc-start",  "systemd-nspawn", "slirp4netns",
		"pasta",	"pasta.avx2", "rootlessport",	"rootlesskit",
		"aardvark-dns", "catatonit",  "podman pause",	NULL,
	};

	return g_strv_contains(helpers, process->name) || has_container_cgroup(process) ||
			       has_helpers_words(process)
		       ? g_strdup("serves a container, and ends with that")
		       : NULL;
}

/* An engine's client that is attached to a container hands it any TERM that it gets. */
static REASON(is_attached)
{
	static const char *const clients[] = { "docker", "podman", "podman-remote", NULL };
	static const char *const attaching[] = { "attach", "start", NULL };
	static const char *const with_command[] = { "run", "exec", "create", NULL };

	if (!g_strv_contains(clients, process->name))
		return NULL;

	g_auto(GStrv) words = process_strings(process->pid, "cmdline");
	for (char **word = words; *word && !g_strv_contains(with_command, *word); word++)
		if (g_strv_contains(attaching, *word))
			return g_strdup(
				"would pass a signal on to a container, and ends with that");
	return NULL;
}

static REASON(serves_mount)
{
	const GArray *files =
		open_files_of(host_view_open_files(process_guards->host_view), process->pid);

	for (guint i = 0; i < files->len; i++)
		if (g_str_equal(OPEN_FILE_AT(files, i)->link, "/dev/fuse"))
			return g_strdup("serves a FUSE mount, and ends with that");
	return NULL;
}

static REASON(has_client)
{
	g_autofree char *where =
		has(process_guards->at_work, process)
			? NULL
			: sockets_find_client(host_view_sockets(process_guards->host_view),
					      process->pid);

	return where ? g_strdup_printf("has a client from outside the job on %s", where) : NULL;
}

static REASON(is_hidden)
{
	return process_is_hidden(process->pid) ? g_strdup("may have a client from outside the job; "
							  "looking into it needs CAP_SYS_PTRACE")
					       : NULL;
}

static REASON(may_be_marked)
{
	return process_guards->run
		       ? services_doubt(process_guards->store, process_guards->run, process)
		       : NULL;
}

static const struct rule {
	REASON((*reason));
	enum spared_as as;
} rules[] = {
	{ carries_log, SPARED_OTHERS },	       { attends_run, SPARED_OTHERS },
	{ is_agents, SPARED_OTHERS },	       { matches_protect, SPARED_PROTECTED },
	{ serves_tenants, SPARED_PROTECTED },  { serves_container, SPARED_PROTECTED },
	{ is_attached, SPARED_PROTECTED },     { serves_mount, SPARED_PROTECTED },
	{ owns_run, SPARED_PROTECTED },	       { is_service, SPARED_SERVICE },
	{ is_tools_daemon, SPARED_PROTECTED }, { is_default_tmux, SPARED_PROTECTED },
	{ is_hidden, SPARED_UNSURE },	       { has_client, SPARED_IN_USE },
	{ may_be_marked, SPARED_UNSURE },
};

static void spared_free(void *data)
{
	g_free(((struct spared *)data)->why);
	g_free(data);
}

static void spared_add(GHashTable *all, const struct process *process, struct spared spared)
{
	struct spared *copy = g_new(struct spared, 1);

	*copy = spared;
	g_hash_table_insert(all, PID(process), copy);
}

static void causes_find(const struct process_guards *process_guards, const GArray *processes,
			GHashTable *all)
{
	g_autoptr(GArray) callers = process_ancestry(getpid());
	struct sockets *sockets = host_view_sockets(process_guards->host_view);

	for (guint i = 0; i < processes->len + callers->len; i++)
		sockets_add_insider(
			sockets, i < processes->len ? PROCESS_AT(processes, i)->pid
						    : PROCESS_AT(callers, i - processes->len)->pid);
	for (guint i = 0; i < processes->len; i++) {
		const struct process *process = PROCESS_AT(processes, i);

		for (const struct rule *rule = rules;
		     rule < rules + G_N_ELEMENTS(rules) && !has(all, process); rule++) {
			char *why = rule->reason(process_guards, process);

			if (why)
				spared_add(all, process, (struct spared){ rule->as, why });
		}
	}
}

/* Takes one step along each line of descent. `causes` has, for each that stays, for whose sake. */
static void causes_spread(const struct process_guards *process_guards, const GArray *processes,
			  GHashTable *members, GHashTable *causes)
{
	for (guint i = 0; i < processes->len; i++) {
		const struct process *child = PROCESS_AT(processes, i);
		void *parent = GINT_TO_POINTER(child->parent);
		void *childs = g_hash_table_lookup(causes, PID(child));
		void *parents = g_hash_table_lookup(causes, parent);

		if (parents && !childs)
			g_hash_table_insert(causes, PID(child), parents);
		else if (childs && !parents && g_hash_table_contains(members, parent) &&
			 !has(process_guards->at_work, child))
			g_hash_table_insert(causes, parent, childs);
	}
}

/* These spare nobody else, or no pipeline could ever be ended. */
static void readers_add(struct open_files *open_files, const GArray *processes, GHashTable *all)
{
	g_autoptr(GHashTable) readers = finishing_find_readers(open_files, processes);

	for (guint i = 0; i < processes->len; i++)
		if (has(readers, PROCESS_AT(processes, i)) && !has(all, PROCESS_AT(processes, i)))
			spared_add(all, PROCESS_AT(processes, i),
				   (struct spared){ .as = SPARED_READER,
						    .why = g_strdup("reads the output of another "
								    "process of the job") });
}

GHashTable *process_guards_find(const struct process_guards *process_guards,
				const GArray *processes)
{
	GHashTable *all = g_hash_table_new_full(NULL, NULL, NULL, spared_free);
	g_autoptr(GHashTable) members = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) causes = g_hash_table_new(NULL, NULL);

	if (processes->len > 0)
		causes_find(process_guards, processes, all);
	for (guint i = 0; i < processes->len; i++) {
		struct process *process = PROCESS_AT(processes, i);

		g_hash_table_add(members, PID(process));
		if (has(all, process) && !g_str_equal(process->name, SIGNAL_WITNESS_NAME))
			g_hash_table_insert(causes, PID(process), process);
	}
	for (guint known = 0; known < g_hash_table_size(causes);) {
		known = g_hash_table_size(causes);
		causes_spread(process_guards, processes, members, causes);
	}
	for (guint i = 0; i < processes->len; i++) {
		const struct process *cause =
			g_hash_table_lookup(causes, PID(PROCESS_AT(processes, i)));

		if (!cause || cause == PROCESS_AT(processes, i))
			continue;

		struct spared spared = *(struct spared *)g_hash_table_lookup(all, PID(cause));
		spared.why = g_strdup_printf("is in one tree with process %d (%s), which %s",
					     cause->pid, cause->name, spared.why);
		spared_add(all, PROCESS_AT(processes, i), spared);
	}
	readers_add(host_view_open_files(process_guards->host_view), processes, all);
	return all;
}
