/* Has an engine remove containers, networks and volumes. Only a volume with data can come back. */
#include "policy/base/clock.h"
#include "policy/base/fault.h"
#include "snapshot/engine/address.h"
#include "snapshot/engine/http.h"
#include "snapshot/engine/podman.h"
#include "sweep/kinds/volume_data.h"

/* An engine needs a few tenths of a second for a container, and a cancelled job has a few whole. */
#define AT_ONCE 8
#define PATIENCE_MS MINUTE_MS
#define LEAST_PATIENCE_MS SECOND_MS
#define PAUSE_MS 50

struct errand {
	enum sort sort;
	struct target *target;
	const char *id;
	gint64 deadline_ms;
	GError *error;
	bool is_over; /* the engine is known to work on it no longer */
};

/* Only a container is forced. The engine itself refuses a network or a volume that is in use. */
static bool docker_remove(const char *engine, enum sort sort, const char *word, gint64 deadline_ms,
			  bool *answered, GError **error)
{
	g_autofree char *target =
		api_target(sorts[sort].collection, word, sort == SORT_CONTAINER ? "?force=1" : "");

	for (;;) {
		g_auto(ApiAnswer) answer = { 0 };

		*answered = api_call(engine, "DELETE", target, NULL, deadline_ms, &answer, error);
		if (!*answered)
			return false;
		if (answer.status / 100 == 2 || answer.status == HTTP_NOT_FOUND)
			return true;
		/* One that was run with --rm is already on its way. */
		if (!strstr(api_text(answer.json, "message"), "already in progress") ||
		    !clock_pause(PAUSE_MS, deadline_ms))
			return api_refusal(&answer, error);
	}
}

static void errand_run(void *data, G_GNUC_UNUSED void *unused)
{
	struct errand *errand = data;
	const char *engine;
	g_autofree char *word = address_split(strchr(errand->id, ':') + 1, &engine);

	g_clear_error(&errand->error);
	errand->is_over = true;
	if (g_str_equal(engine, ADDRESS_PODMAN))
		podman_remove(errand->sort, word, errand->deadline_ms, &errand->error);
	else
		docker_remove(engine, errand->sort, word, errand->deadline_ms, &errand->is_over,
			      &errand->error);
}

/* Runs those that have not succeeded yet, and counts the failures. */
static guint errands_run(GArray *errands, bool first)
{
	GThreadPool *pool =
		g_thread_pool_new(errand_run, NULL, (int)MIN(AT_ONCE, errands->len), true, NULL);
	guint failures = 0;

	for (guint i = 0; i < errands->len; i++) {
		struct errand *errand = &g_array_index(errands, struct errand, i);

		if (first || errand->error)
			g_thread_pool_push(pool, errand, NULL);
	}
	g_thread_pool_free(pool, false, true);
	for (guint i = 0; i < errands->len; i++)
		failures += g_array_index(errands, struct errand, i).error != NULL;
	return failures;
}

static void objects_remove(struct site *site, enum part_kind kind, GPtrArray *targets)
{
	g_autoptr(GArray) errands = g_array_new(false, false, sizeof(struct errand));
	/* An engine that hangs must leave time for the other kinds. */
	gint64 share_ms = clock_left_ms(site->deadline_ms) / 2;
	gint64 deadline_ms = clock_boot_ms() + CLAMP(share_ms, LEAST_PATIENCE_MS, PATIENCE_MS);

	for (guint i = 0; i < targets->len; i++) {
		struct target *target = targets->pdata[i];
		struct errand errand = { .sort = sort_named(kinds[kind].name),
					 .target = target,
					 .id = target->subject.id,
					 .deadline_ms = deadline_ms };

		if (target->found[kind]->len == 0)
			continue;
		if (volume_data_secure(site->store, target->removal, deadline_ms, &errand.error)) {
			g_array_append_val(errands, errand);
			continue;
		}
		volume_data_return(target->removal);
		target_fail(target, &errand.error);
	}

	/* An engine removes an object only after those that need it. */
	guint before = errands->len, failures = before ? errands_run(errands, true) : 0;
	while (failures > 0 && failures < before && clock_left_ms(deadline_ms) > 0) {
		before = failures;
		failures = errands_run(errands, false);
	}
	for (guint i = 0; i < errands->len; i++) {
		struct errand *errand = &g_array_index(errands, struct errand, i);

		/* An engine that has not answered may yet delete whatever is in the volume. */
		if (errand->error && errand->is_over)
			volume_data_return(errand->target->removal);
		target_fail(errand->target, &errand->error);
	}
}

const struct remover engine_remover = { .take_all = objects_remove };
const struct remover volume_remover = { .take_all = objects_remove,
					.put_back = volume_data_make_room };
