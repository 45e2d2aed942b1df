#include "snapshot/proxy/control.h"

#include "policy/base/clock.h"
#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "policy/base/text.h"
#include "policy/strays.h"
#include "snapshot/engine/address.h"
#include "snapshot/engine/http_parser.h"
#include "snapshot/engine/podman.h"
#include "snapshot/host/helper_process.h"
#include "snapshot/proxy/handout.h"
#include "snapshot/proxy/litter.h"
#include "snapshot/proxy/server.h"
#include "snapshot/proxy/standby.h"
#include "snapshot/store/traces.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define PATIENCE_MS (5 * SECOND_MS)
#define UNPROVED "; what the job makes in Docker will be kept"

static bool engine_record(struct store *store, const struct run *run, const char *engine,
			  GError **error)
{
	g_autoptr(Trace) trace = trace_new(TRACE_ENGINE, engine);

	store_begin(store);
	traces_save(store, run, trace);
	return store_commit(store, error);
}

static bool proxy_start(struct store *store, const struct run *run, const char *engine,
			gint64 deadline_ms, GError **error)
{
	const char *words[] = { STANDBY_COMMAND,	"--run", run->id, "--state-dir",
				store_directory(store), engine,	 NULL };
	g_autoptr(GString) line = helper_process_start(words, deadline_ms, error);
	g_autofree char *said = line && strchr(line->str, '\n') ? text_excerpt(line) : NULL;

	return line && (g_str_equal(line->str, "\n") ||
			fault(error, "%s", said ? said : "it did not start"));
}

bool control_can_reach(const char *engine)
{
	return address_is_same(engine, engine) && access(engine, W_OK) == 0;
}

void control_start(struct store *store, const struct run *run, gint64 deadline_ms,
		   GPtrArray *warnings)
{
	if (!strays_look_at(run->strays, kind_with(IS_ENGINES)) &&
	    !strays_name_engines(run->strays))
		return;

	bool named = strays_name_engines(run->strays);
	g_autoptr(GError) error = NULL;
	g_autofree char *engine = address_find(environ, &error);
	g_auto(GStrv) podman = podman_directories(SORT_CONTAINER);
	bool found = engine && control_can_reach(engine);

	if (engine && (found || !*podman) && http_parser_check(&error) && found &&
	    engine_record(store, run, engine, &error) && named)
		proxy_start(store, run, engine, deadline_ms, &error);
	if (named && error)
		text_add_line(warnings, "warning: no proxy (%s)" UNPROVED, error->message);
	else if (named && !found && !*podman)
		text_add_line(warnings,
			      "warning: there is no engine that this user may reach at %s, and no "
			      "Podman of root's",
			      engine);
}

char *control_engine(struct store *store, const struct run *run)
{
	g_autoptr(GPtrArray) traces =
		run->strays ? traces_of_run(store, run, TRACE_ENGINE, NULL) : NULL;

	return traces && traces->len ? g_strdup(((struct trace *)traces->pdata[0])->name) : NULL;
}

static int request_send(const struct store *store, const struct run *run, char request)
{
	g_auto(ProxyPaths) paths = { 0 };

	paths_init(&paths, store, run->id, NULL);

	int fd = api_connect(paths.control, 0);
	if (fd >= 0 && send(fd, &request, 1, MSG_NOSIGNAL) != 1)
		descriptor_close(&fd);
	return fd;
}

static json_t *ask(const struct store *store, const struct run *run, char request,
		   gint64 deadline_ms)
{
	AUTO_FD int fd = request_send(store, run, request);
	g_autoptr(GString) reply = g_string_new(NULL);
	char block[16384];
	ssize_t got = fd >= 0;

	while (got > 0 &&
	       poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, clock_left_ms(deadline_ms)) == 1) {
		got = read(fd, block, sizeof block);
		g_string_append_len(reply, block, MAX(got, 0));
	}
	return json_loadb(reply->str, reply->len, JSON_DECODE_ANY, NULL);
}

/* The variable must not send the job to an engine that it did not mean. */
static bool hand_out(struct store *store, const struct run *run, const struct proxy_paths *paths,
		     char **environment, GError **error)
{
	g_autofree char *chosen = address_find(environment, error);

	if (g_strcmp0(g_environ_getenv(environment, ADDRESS_VARIABLE), paths->address) == 0)
		return true;
	if (!chosen || !handout_check(environment, error))
		return false;
	if (!address_is_same(chosen, paths->engine))
		return fault(error, "it uses %s, and not %s", chosen, paths->engine);

	g_autoptr(json_t) reply = ask(store, run, PROXY_GREET, clock_boot_ms() + PATIENCE_MS);
	return (json_is_true(reply) || fault(error, "the proxy does not answer")) &&
	       handout_begin(paths, environment, error);
}

char *control_hand_out(struct store *store, const struct run *run, char **environment,
		       GPtrArray *warnings)
{
	g_autofree char *engine =
		strays_name_engines(run->strays) ? control_engine(store, run) : NULL;
	g_autoptr(GError) error = NULL;
	g_auto(ProxyPaths) paths = { 0 };

	if (!engine)
		return NULL;
	paths_init(&paths, store, run->id, engine);
	if (hand_out(store, run, &paths, environment, &error))
		return g_strdup(paths.address);
	text_add_line(warnings, "warning: the job runs without the proxy (%s)" UNPROVED,
		      error->message);
	return NULL;
}

bool control_is_handed_out(const struct store *store, const struct run *run)
{
	g_auto(ProxyPaths) paths = { 0 };

	paths_init(&paths, store, run->id, NULL);
	return handout_find(&paths, NULL);
}

void control_settle(const struct store *store, const struct run *run, gint64 deadline_ms)
{
	json_decref(ask(store, run, PROXY_SETTLE, deadline_ms));
}

GHashTable *control_uses(const struct store *store, const struct run *run, gint64 deadline_ms)
{
	g_autoptr(json_t) reply = ask(store, run, PROXY_USES, deadline_ms);
	GHashTable *uses = json_is_array(reply)
				   ? g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)
				   : NULL;

	for (size_t i = 0; i < json_array_size(reply); i++)
		if (json_is_string(json_array_get(reply, i)))
			g_hash_table_add(uses,
					 g_strdup(json_string_value(json_array_get(reply, i))));
	return uses;
}

void control_stop(struct store *store, const struct run *run)
{
	g_auto(ProxyPaths) paths = { 0 };

	if (!strays_name_engines(run->strays))
		return;
	paths_init(&paths, store, run->id, NULL);
	handout_mend(&paths);

	AUTO_FD int fd = request_send(store, run, PROXY_QUIT);
	if (fd < 0 && errno == ECONNREFUSED)
		litter_prune(store);
}
