#include "snapshot/proxy/intent.h"

#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "snapshot/engine/address.h"
#include "snapshot/engine/contexts.h"
#include "snapshot/host/place.h"
#include "snapshot/proxy/handout.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>

/* The value of one of the options that Docker and its plugins take before their command. */
static const char *option_find(char **words, const char *name, const char *letter)
{
	static const char *const with_value[] = { "--config",	 "--context",	"--host",
						  "--log-level", "--tlscacert", "--tlscert",
						  "--tlskey",	 "-c",		"-H",
						  "-l",		 NULL };
	const char *found = NULL;
	size_t length = strlen(name);

	if (!*words || !g_str_has_prefix(place_name(*words), "docker"))
		return NULL;
	for (words++; *words && **words == '-'; words++) {
		if (g_str_equal(*words, name) || g_strcmp0(*words, letter) == 0)
			found = words[1];
		else if (g_str_has_prefix(*words, name) && (*words)[length] == '=')
			found = *words + length + 1;
		else if (letter && g_str_has_prefix(*words, letter))
			found = *words + strlen(letter);
		words += words[1] && g_strv_contains(with_value, *words);
	}
	return found;
}

static char *home_find(pid_t pid)
{
	struct process process;
	struct passwd row, *found = NULL;
	char room[4096];

	if (process_read(pid, &process) == ANSWER_YES)
		getpwuid_r(process.uid, &row, room, sizeof room, &found);
	return g_strdup(found ? found->pw_dir : "/");
}

/* Takes the environment. In the result, DOCKER_CONFIG is where the client keeps its files. */
static char **directory_settle(char **environment, pid_t pid, const char *option)
{
	g_autofree char *home = context_variable(environment, "HOME") ? NULL : home_find(pid);
	g_autofree char *link = g_strdup_printf("/proc/%d/cwd", pid);
	g_autofree char *start = g_file_read_link(link, NULL);

	if (home)
		environment = g_environ_setenv(environment, "HOME", home, true);

	g_autofree char *given = option ? g_strdup(option) : context_directory(environment);
	g_autofree char *whole =
		g_canonicalize_filename(given, start && *start == '/' ? start : "/");
	return g_environ_setenv(environment, CONTEXT_CONFIG_VARIABLE, whole, true);
}

/* Takes the environment. A client with a private /tmp may keep its files there. */
static char **view_enter(char **environment, pid_t pid)
{
	g_autofree char *directory = context_directory(environment);
	g_autofree char *seen = g_strdup_printf("/proc/%d/root%s", pid, directory);

	return g_environ_setenv(environment, CONTEXT_CONFIG_VARIABLE, seen, true);
}

/* A DOCKER_HOST of the job's own beats every context, with or without the proxy. */
static bool had_own_host(const struct proxy_paths *paths)
{
	g_autofree char *earlier = NULL;

	return handout_find(paths, &earlier) && earlier && !address_is_proxy(earlier);
}

static bool is_opaque(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/environ", pid);
	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct process process;

	return fd < 0 && errno == EACCES && process_read(pid, &process) == ANSWER_YES;
}

bool intent_check(const struct proxy_paths *paths, pid_t pid, GError **error)
{
	g_auto(GStrv) environment = process_strings(pid, "environ");
	g_auto(GStrv) words = process_strings(pid, "cmdline");
	bool is_explicit =
		option_find(words, "--context", "-c") || option_find(words, "--host", "-H");

	if (!*environment && !is_explicit && is_opaque(pid) && !had_own_host(paths))
		return fault(error,
			     "it cannot tell whether a client of another user has chosen a "
			     "Docker context; add `--context default`, or unset " ADDRESS_VARIABLE);
	/* It was not sent here by the variable. */
	if (g_strcmp0(g_environ_getenv(environment, ADDRESS_VARIABLE), paths->address) != 0)
		return true;
	environment = directory_settle(environment, pid, option_find(words, "--config", NULL));
	handout_note_client(paths, environment);
	environment = view_enter(environment, pid);

	/* Also with `--context default`: under the variable, `docker context show` prints that. */
	g_autofree char *context = context_chosen(environment);
	if (!context || had_own_host(paths))
		return true;

	g_autofree char *host = context_host(environment, context);
	g_autofree char *engine = address_socket(host);
	return (engine && address_is_same(engine, paths->engine)) ||
	       fault(error,
		     "the Docker context \"%.100s\" is chosen, but the " ADDRESS_VARIABLE
		     " that sweepsafe set would send this to %s instead; use `docker --context "
		     "NAME`, or unset " ADDRESS_VARIABLE,
		     context, paths->engine);
}
