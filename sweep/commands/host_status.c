#include "sweep/commands/host_status.h"

#include "snapshot/host/live_config.h"
#include "snapshot/host/tree.h"
#include "snapshot/store/history.h"
#include "snapshot/store/journal.h"
#include "snapshot/store/lanes.h"
#include "sweep/apply/purge.h"

static bool runs_survey(struct store *store, struct report *report, GError **error)
{
	GPtrArray *with_lanes = lanes_runs(store, error);
	g_autoptr(GPtrArray) runs = with_lanes ? runs_unclosed(store, error) : NULL;

	if (with_lanes)
		g_ptr_array_extend_and_steal(report->lanes, with_lanes);
	for (guint i = 0; runs && i < runs->len; i++) {
		struct run *run = runs->pdata[i];
		struct open_run open = { run, run_state_name(store, run),
					 store_now_ms(store) - run->started_ms };

		lanes_describe(store, run, NULL);
		g_ptr_array_add(report->open_runs, g_memdup2(&open, sizeof open));
	}
	if (runs)
		g_ptr_array_set_free_func(runs, NULL);
	return runs != NULL;
}

/* Asks the purge's own rule about the future. Gives whole_ms unless its home goes earlier. */
static gint64 home_left_ms(const struct store *store, const struct live_config *live,
			   const struct removal *removal, gint64 whole_ms)
{
	gint64 early_ms = -1, late_ms = whole_ms;
	enum purge_extent first = PURGE_WHOLE;
	bool has_home = false;

	for (guint i = 0; i < removal->moves->len; i++)
		has_home |= MOVE_AT(removal, i)->is_home && !MOVE_AT(removal, i)->purged;
	while (has_home && late_ms - early_ms > 1) {
		gint64 middle_ms = early_ms + (late_ms - early_ms) / 2;
		struct removal aged = *removal;

		aged.changed_ms -= middle_ms;

		enum purge_extent extent = purge_extent(store, live, &aged, false);
		*(extent == PURGE_NOTHING ? &early_ms : &late_ms) = middle_ms;
		first = extent == PURGE_NOTHING ? first : extent;
	}
	/* The clock runs on meanwhile, so all of it can seem to go a moment early. */
	return first == PURGE_WHOLE ? whole_ms : late_ms;
}

static const char *reprieve_of(const struct report *report, const struct live_config *live,
			       const struct removal *removal)
{
	for (guint i = 0; report->lost && i < report->lost->len; i++)
		if (g_str_equal(((struct lost_tenant *)report->lost->pdata[i])->id, removal->agent))
			return "while it is listed";
	return config_is_stopped(live->config) ? "while protect = *" : NULL;
}

static void removal_survey(struct report *report, struct store *store, gint64 deadline_ms,
			   const struct live_config *live, const struct removal *removal)
{
	gint64 left_ms = removal->changed_ms +
			 live_config_keep_ms(live, removal->config.path, removal->keep_ms) -
			 store_now_ms(store);
	struct tree_measure measure = { 0 };

	for (guint i = 0; i < removal->moves->len; i++)
		if (!tree_measure(MOVE_AT(removal, i)->held, deadline_ms, &measure, NULL))
			text_add_line(report->notes, "not all of the quarantine could be measured");

	struct removal reviewed = *removal;
	purge_spare_older_files(&reviewed, deadline_ms);

	gint64 next_ms = home_left_ms(store, live, &reviewed, MAX(left_ms, 0));
	struct held_agent held = { .id = g_strdup(removal->agent),
				   .run = g_strdup(removal->run),
				   .bytes = measure.bytes,
				   .expires_in_ms = next_ms,
				   .home_expires = next_ms < left_ms,
				   .reprieve = reprieve_of(report, live, removal) };
	g_ptr_array_add(report->quarantine, g_memdup2(&held, sizeof held));
}

bool host_status_add(struct report *report, struct store *store, const struct config_file *file,
		     gint64 deadline_ms, GError **error)
{
	g_autoptr(LiveConfig) live = live_config_new(file, file, error);
	g_autoptr(GPtrArray) removals = live ? journal_in_state(store, REMOVAL_HELD, error) : NULL;

	if (!removals)
		return false;
	for (guint i = 0; i < removals->len; i++)
		removal_survey(report, store, deadline_ms, live, removals->pdata[i]);
	report->surveyed = runs_survey(store, report, error) &&
			   history_last_good_reap(store, &report->last_good_reap_wall_ms, error);
	return report->surveyed;
}
