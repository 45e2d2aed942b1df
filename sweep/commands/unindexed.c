#include "sweep/commands/unindexed.h"

#include "policy/base/duration.h"
#include "policy/base/fault.h"
#include "policy/base/interrupt.h"
#include "snapshot/host/place.h"
#include "snapshot/host/usage.h"
#include "snapshot/watch/lost_runs.h"
#include "sweep/apply/quarantine.h"
#include "sweep/commands/unmarked.h"
#include "sweep/lane/retire.h"
#include "sweep/plan/doubts.h"

#include <unistd.h>

static bool is_present(const struct marker *marker, const char *path)
{
	const struct move move = { .held = (char *)path };

	return (marker->kind == MARKER_LANE ? place_exists(path) : quarantine_holds(&move)) !=
	       ANSWER_NO;
}

/* Those of its paths that exist, joined; empty if there is none. */
static char *present_paths(const struct marker *marker)
{
	GString *text = g_string_new(NULL);

	for (char **path = marker->paths; *path; path++)
		if (is_present(marker, *path))
			g_string_append_printf(text, "%s%s", text->len ? ", " : "", *path);
	return g_string_free(text, false);
}

/* As with a row, the retention is today's if this moment has read the same configuration. */
static gint64 keep_ms(const struct live_config *live, const struct marker *marker)
{
	const struct policy *policy = &live->config->policy;
	const char *its_path = marker->config_path ? marker->config_path : CONFIG_DEFAULT_PATH;

	if (g_strcmp0(its_path, live->main_file.path) != 0)
		return marker->span_ms;
	return marker->kind == MARKER_LANE ? policy->keep_lanes_ms : policy->keep_quarantine_ms;
}

static void marker_describe(struct store *store, const struct live_config *live,
			    const struct marker *marker, GPtrArray *lines)
{
	g_autofree char *paths = present_paths(marker);
	gint64 age_ms = 0;

	if (!marker->waiting)
		marker_age(store, marker, &age_ms);

	g_autofree char *left = duration_format(MAX(keep_ms(live, marker) - age_ms, 0));
	if (*paths && marker->kind == MARKER_LANE)
		g_ptr_array_add(
			lines,
			g_strdup_printf(
				"the database does not know the lane %s; it is purged in %s at the "
				"earliest, once it is not in use",
				paths, left));
	else if (*paths)
		g_ptr_array_add(
			lines,
			g_strdup_printf(
				"the database does not know the quarantine of %s (%s), so it can "
				"be "
				"restored only by hand; it is purged in %s at the earliest, unless "
				"protected, listed or in use",
				marker->name ? marker->name : "an agent", paths, left));
}

/* An array of struct marker, with those that have yet to be written. */
static GPtrArray *markers_gather(struct store *store, const struct live_config *live,
				 GError **error)
{
	g_autoptr(GPtrArray) all = markers_without_row(store, MARKER_LANE, error);
	GPtrArray *more = all ? markers_without_row(store, MARKER_REMOVAL, error) : NULL;

	if (!more)
		return NULL;
	g_ptr_array_extend_and_steal(all, more);
	return unmarked_adopt(store, live, all, error) ? g_steal_pointer(&all) : NULL;
}

bool unindexed_describe(struct store *store, const struct live_config *live, GPtrArray *lines,
			GError **error)
{
	g_autoptr(GPtrArray) runs = lost_runs_find(store, error);
	g_autoptr(GPtrArray) markers = runs ? markers_gather(store, live, error) : NULL;

	if (!markers)
		return false;
	for (guint i = 0; i < runs->len; i++)
		g_ptr_array_add(lines, g_strdup_printf("the database does not know run %s; what "
						       "may be its agents stays until "
						       "its job ends or its --ttl passes",
						       ((struct run *)runs->pdata[i])->id));
	for (guint i = 0; i < markers->len; i++)
		marker_describe(store, live, markers->pdata[i], lines);
	return unmarked_describe(store, markers, &live->config->scope, lines, error);
}

typedef struct tally {
	struct sweeper *sweeper;
	struct live_config *live;
	GPtrArray *live_runs;
	struct lane_users *lane_users; /* these three are NULL until they are needed */
	struct usage *usage;
	struct doubts *doubts;
} Tally;

static void tally_clear(struct tally *tally)
{
	g_clear_pointer(&tally->live_runs, g_ptr_array_unref);
	g_clear_pointer(&tally->lane_users, retire_survey_free);
	g_clear_pointer(&tally->usage, usage_free);
	g_clear_pointer(&tally->doubts, doubts_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tally, tally_clear)

/* The removal may have been cut off, and a row would then have brought its files back. */
#define HELD_FACTS \
	(FACT_BIT(FACT_PROTECTED) | FACT_BIT(FACT_LISTED) | FACT_BIT(FACT_UNCHECKED) | \
	 FACT_BIT(FACT_IN_USE))

static enum answer answer_of(bool yes)
{
	return yes ? ANSWER_YES : ANSWER_NO;
}

/* All but its use. What cannot be told stays unknown. `id` may be NULL. */
static void wishes_weigh(struct tally *tally, const char *id, enum answer *facts)
{
	const struct listings *listings = tally->sweeper->report->listings;
	bool changed = false;

	if (!live_config_refresh(tally->live, &changed, NULL))
		return;

	const struct config *config = tally->live->config;
	g_autofree char *user = id ? scope_user(&config->scope, id) : NULL;
	facts[FACT_PROTECTED] =
		answer_of(config_is_stopped(config) || (id && config_protects(config, id)) ||
			  (user && config_protects(config, user)));
	if (listings->failed || listings->results->len < config->probes->len)
		return;
	if (!tally->doubts) {
		tally->doubts = doubts_new();
		doubts_update(tally->doubts, listings, &config->scope);
	}
	if (tally->doubts->failure)
		return;
	facts[FACT_LISTED] =
		answer_of(id && doubts_may_be_listed(tally->doubts, listings, id, user));
	facts[FACT_UNCHECKED] = answer_of(tally->doubts->unchecked);
}

static enum answer use_find(const struct tally *tally, const struct marker *marker)
{
	enum answer used = ANSWER_NO;

	for (char **path = marker->paths; used == ANSWER_NO && *path; path++) {
		const struct usage_question question = { .real = *path,
							 .deadline_ms =
								 tally->sweeper->deadline_ms };
		g_autofree char *why = NULL;

		if (is_present(marker, *path))
			used = usage_find(tally->usage, &question, &why);
	}
	return used;
}

static bool held_purge(struct tally *tally, const struct marker *marker, bool *gone, GError **error)
{
	gint64 deadline_ms = tally->sweeper->deadline_ms;
	struct evidence seen = { .inapplicable = ~HELD_FACTS };

	wishes_weigh(tally, marker->name, seen.facts);
	if (verdict_decide(&seen).fact == FACT_IN_USE) {
		if (!tally->usage && !(tally->usage = usage_survey(error)))
			return false;
		seen.facts[FACT_IN_USE] = use_find(tally, marker);
	}
	if (verdict_decide(&seen).verdict != WOULD_DELETE)
		return true;
	for (char **path = marker->paths; *path; path++)
		if (is_present(marker, *path) &&
		    !quarantine_purge(&(struct move){ .held = *path }, deadline_ms, error))
			return false;
	*gone = true;
	return true;
}

static bool lane_purge(struct tally *tally, const struct marker *marker, bool *gone, GError **error)
{
	if (!tally->lane_users && !(tally->lane_users = retire_survey(error)))
		return false;
	return retire_lane(marker->paths[0], geteuid(), tally->lane_users,
			   tally->sweeper->deadline_ms, gone, error);
}

/* Sets *gone once nothing of it is left. */
static bool marker_review(struct tally *tally, const struct marker *marker, bool *gone,
			  GError **error)
{
	struct store *store = tally->sweeper->store;
	g_autofree char *paths = present_paths(marker);
	gint64 age_ms = 0;

	if (marker->kind == MARKER_LANE && lost_runs_pick(tally->live_runs, marker->key))
		return true;
	*gone = !*paths;
	if (*gone)
		return true;
	/* Where its age cannot be told, its retention begins now. */
	if (marker->waiting || !marker_age(store, marker, &age_ms))
		return markers_write_restarted(store, marker, error);
	if (age_ms >= keep_ms(tally->live, marker) &&
	    !(marker->kind == MARKER_LANE ? lane_purge : held_purge)(tally, marker, gone, error))
		return false;
	if (*gone)
		g_ptr_array_add(
			tally->sweeper->report->notes,
			g_strdup_printf("purged %s, which the database did not know", paths));
	return true;
}

/* Whether it is the last of those that share its file. */
static bool ends_file(const GPtrArray *markers, guint i)
{
	const struct marker *marker = markers->pdata[i];

	return !marker->batch || i + 1 == markers->len ||
	       g_strcmp0(marker->batch, ((struct marker *)markers->pdata[i + 1])->batch) != 0;
}

bool unindexed_purge(struct sweeper *sweeper, struct live_config *live, bool quarantine,
		     GError **error)
{
	g_auto(Tally) tally = { .sweeper = sweeper, .live = live };

	/* To a database that has been replaced, all that came later would be unknown. */
	if (store_was_replaced(sweeper->store))
		return true;
	tally.live_runs = lost_runs_find(sweeper->store, error);

	g_autoptr(GPtrArray) markers =
		tally.live_runs ? markers_gather(sweeper->store, live, error) : NULL;
	bool all_gone = true;
	for (guint i = 0; markers && i < markers->len; i++) {
		const struct marker *marker = markers->pdata[i];
		g_autoptr(GError) failure = NULL;
		bool gone = false;

		if (!interrupt_allows(sweeper->deadline_ms))
			return true;
		if ((marker->kind == MARKER_LANE || quarantine) &&
		    !marker_review(&tally, marker, &gone, &failure) &&
		    failure->code != FAULT_HELD_BACK)
			text_add_line(sweeper->report->errors, "cannot purge %s: %s",
				      marker->paths[0], failure->message);
		all_gone = all_gone && gone;
		if (!ends_file(markers, i))
			continue;
		if (all_gone)
			markers_delete(sweeper->store, marker->kind,
				       marker->batch ? marker->batch : marker->key);
		all_gone = true;
	}
	return markers && lost_runs_forget_dead(sweeper->store, error);
}
