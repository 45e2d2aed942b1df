#include "sweep/commands/engine_checks.h"

#include "policy/base/clock.h"
#include "policy/base/fault.h"
#include "policy/base/text.h"
#include "policy/strays.h"
#include "snapshot/engine/engines.h"
#include "snapshot/engine/http_parser.h"
#include "snapshot/engine/podman.h"
#include "snapshot/proxy/control.h"
#include "snapshot/proxy/handout.h"

#include <unistd.h>

#define PATIENCE_MS (10 * SECOND_MS)

struct checks {
	bool named;
	gint64 deadline_ms;
	engine_checks_say *say;
	void *data;
};

static G_GNUC_PRINTF(4, 5) void tell(const struct checks *checks, bool is_sound,
				     const char *subject, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *text = g_strdup_vprintf(format, args);
	va_end(args);
	checks->say(is_sound, subject, text, checks->data);
}

static const char *fate_of(const struct checks *checks)
{
	return checks->named ? "a job's own objects are swept"
			     : "its objects go only in a run that names container, network or "
			       "volume among its strays";
}

static json_t *docker_ask(const struct checks *checks, const char *engine, GError **error)
{
	if (!http_parser_check(error))
		return NULL;
	if (!control_can_reach(engine)) {
		fault(error, "there is no engine that this user may reach at %s", engine);
		return NULL;
	}
	return api_get(engine, "/info", MIN(checks->deadline_ms, clock_boot_ms() + PATIENCE_MS),
		       error);
}

static void docker_examine(const struct checks *checks, bool is_expected)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *engine = address_find(environ, &error);

	if (engine && !is_expected && access(engine, F_OK) < 0)
		return;

	g_autoptr(json_t) info = engine ? docker_ask(checks, engine, &error) : NULL;
	if (!info) {
		tell(checks, false, "docker", "%s, so nothing of Docker's is listed or removed",
		     error->message);
		return;
	}
	tell(checks, true, "docker", "the engine at %s answers, as version %.40s; %s", engine,
	     api_text(info, "ServerVersion"), fate_of(checks));
	if (!handout_check(environ, &error))
		tell(checks, !checks->named, "docker",
		     "this user's jobs would run without the proxy, and their objects be kept: %s",
		     error->message);

	g_autofree char *volumes = g_strconcat(api_text(info, "DockerRootDir"), "/volumes", NULL);
	if (!address_shares_path(engine, volumes))
		tell(checks, !checks->named, "docker",
		     "named volumes stay, since %s cannot be seen from here; quarantining them "
		     "takes root on the engine's host",
		     volumes);
}

static void podman_examine(const struct checks *checks)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GPtrArray) names = podman_names();
	/* Podman sets up its storage when it is first run, so it is not run unasked. */
	G_GNUC_UNUSED g_autoptr(json_t) rows =
		checks->named ? podman_rows(SORT_VOLUME, checks->deadline_ms, &error) : NULL;

	if (error || !names)
		tell(checks, false, "podman", "%s, so its objects are kept",
		     error ? error->message : "its storage cannot be read");
	else
		tell(checks, true, "podman", "root has %u container%s; %s", names->len,
		     text_plural(names->len), fate_of(checks));
}

void engine_checks_run(const char *strays, gint64 deadline_ms, engine_checks_say *say, void *data)
{
	const struct checks checks = { strays_name_engines(strays), deadline_ms, say, data };
	g_auto(GStrv) podman = podman_directories(SORT_CONTAINER);

	docker_examine(&checks, checks.named && !*podman);
	if (*podman)
		podman_examine(&checks);
}
