#include "sweep/plan/age.h"

#include "policy/base/clock.h"
#include "policy/base/duration.h"
#include "snapshot/host/mounts.h"
#include "snapshot/host/place.h"
#include "snapshot/host/tree.h"
#include "snapshot/kinds/defined.h"
#include "snapshot/store/markers.h"
#include "snapshot/store/sightings.h"

/* File times come from a coarser clock than ours, and small steps of the date are routine. */
#define SLACK_MS SECOND_MS

/* An extra has no past of its own, so its dates count as the last part's. */
static void activity_note(struct agent *agent, guint position, gint64 active_ns, guint64 digest)
{
	struct part *part = PART_AT(agent->parts, MIN(position, agent->parts->len - 1));

	part->active_ns = MAX(part->active_ns, active_ns);
	part->activity = (gint64)((guint64)part->activity + digest);
}

/* What is in a file system of its own in memory would be lost with it, so that counts too. */
static bool path_measure(struct host_view *host_view, const char *real, gint64 deadline_ms,
			 struct tree_measure *measure, GError **error)
{
	const GArray *mounts = host_view_mounts(host_view, error);
	g_autoptr(GHashTable) devices = g_hash_table_new(NULL, NULL);

	for (guint i = 0; mounts && i < mounts->len; i++) {
		const struct mount_point *point = MOUNT_AT(mounts, i);

		if (!point->is_in_memory ||
		    !g_hash_table_add(devices, GSIZE_TO_POINTER(point->device)) ||
		    !place_is_within(point->target, real))
			continue;

		g_autofree char *inside = g_build_filename(point->target, ".", NULL);
		if (!tree_measure(inside, deadline_ms, measure, error))
			return false;
	}
	return mounts && tree_measure(real, deadline_ms, measure, error);
}

void age_measure_activity(const struct request *request, struct host_view *host_view,
			  struct agent *agent)
{
	g_autoptr(GArray) all = parts_join(agent->parts, agent->extras);

	for (guint i = 0; i < agent->parts->len; i++)
		PART_AT(agent->parts, i)->activity = 0;
	for (guint i = 0; agent->parts->len > 0 && i < all->len && !agent->doubt; i++) {
		const struct part *part = PART_AT(all, i);
		struct tree_measure measure = { 0 };
		g_autoptr(GError) error = NULL;
		g_autofree char *real = NULL;

		if (kind_is_path(part->kind) &&
		    (!place_resolve_parent(part->name, &real, &error) ||
		     (real &&
		      !path_measure(host_view, real, request->deadline_ms, &measure, &error))))
			agent->doubt = g_strdup_printf("cannot tell when it was last active: %s",
						       error->message);
		activity_note(agent, i, measure.newest_ns, measure.digest);
	}
}

void age_check_still_idle(const struct request *request, struct host_view *host_view,
			  struct candidate *candidate)
{
	struct agent *agent = candidate->agent;

	if (!candidate->measured)
		return;
	age_measure_activity(request, host_view, agent);
	for (guint i = 0; i < agent->parts->len && !agent->doubt; i++) {
		const struct part *part = PART_AT(agent->parts, i);
		const struct part *was = parts_find(candidate->decided, part->name);

		if (was && was->activity != part->activity)
			agent->doubt = g_strdup_printf("something in %s changed after the decision",
						       part->name);
	}
}

/* How far the date has been stepped forward since the run began; negative if back. */
static gint64 step_ms(const struct request *request)
{
	return clock_wall_ms() - request->run->started_wall_ms -
	       (store_now_ms(request->store) - request->run->started_ms);
}

/* The latest moment that a file time from within the run can stand for. */
static gint64 latest_reading_ms(const struct request *request, gint64 wall_ns)
{
	return store_now_ms(request->store) - (clock_wall_ms() - wall_ns / NS_PER_MS) +
	       MAX(step_ms(request), 0);
}

/* By its dates, or G_MAXINT64 if they prove nothing. */
static gint64 dated_since_ms(const struct request *request, const struct candidate *candidate)
{
	const GArray *parts = candidate->agent->parts;
	gint64 uid = parts_uid(candidate->agent->parts), since_ms = 0;
	bool watched = candidate->watched, has_files = false;
	/* An account has no date, but it is older than a file that was given to it. */
	bool account_dated = uid < 0 || watched;

	for (guint i = 0; i < parts->len; i++) {
		const struct part *part = PART_AT(parts, i);
		gint64 date_ns = MAX(watched ? 0 : part->placed_ns, part->active_ns);

		if (kind_is(part->kind, IS_ACCOUNT))
			continue;
		if (!watched && !part->placed_ns)
			return G_MAXINT64;
		if (date_ns)
			since_ms = MAX(since_ms, latest_reading_ms(request, date_ns));
		has_files = true;
		account_dated |= part->owner == uid;
	}
	return has_files && account_dated ? since_ms : G_MAXINT64;
}

gint64 age_present_since_ms(const struct request *request, const struct candidate *candidate)
{
	gint64 since_ms = candidate->past.unchanged_ms ? candidate->past.unchanged_ms : G_MAXINT64;

	if (!request->run)
		return since_ms;
	since_ms = MIN(since_ms, dated_since_ms(request, candidate));
	since_ms = MAX(since_ms, request->run->started_ms);
	return candidate->claim ? MAX(since_ms, candidate->claim->last_ms) : since_ms;
}

gint64 age_born_ms(const struct request *request, const struct candidate *candidate)
{
	gint64 born_ms = candidate->past.born_ms;

	if (candidate->unfinished)
		return candidate->unfinished->born_ms;
	if (!request->run)
		return born_ms;
	/* The watcher notices a write late if anything, and that errs towards sparing a process. */
	if (candidate->claim &&
	    (ABS(step_ms(request)) > SLACK_MS || candidate->claim->first_ms < born_ms))
		born_ms = candidate->claim->first_ms;
	return MAX(born_ms, request->run->started_ms);
}

static bool predates_run(const struct request *request, const struct part *part)
{
	gint64 began_ms = request->run->started_wall_ms + MIN(step_ms(request), 0) - SLACK_MS;

	return part->placed_ns && part->placed_ns / NS_PER_MS < began_ms;
}

const struct part *age_predating_part(const struct request *request,
				      const struct candidate *candidate)
{
	for (guint i = 0; i < candidate->agent->parts->len; i++)
		if (predates_run(request, PART_AT(candidate->agent->parts, i)))
			return PART_AT(candidate->agent->parts, i);
	return NULL;
}

static bool was_left_out(const struct request *request, const struct removal *removal, gint64 uid,
			 const struct part *extra)
{
	gint64 begun_ago_ms = store_now_ms(request->store) - removal->changed_ms;

	if (kind_is(extra->kind, IS_DEFINED))
		return removal_is_past_parts(removal, uid);
	for (guint i = 0; i < removal->moves->len; i++)
		if (g_str_equal(MOVE_AT(removal, i)->origin, extra->name))
			return false;
	return extra->placed_ns / NS_PER_MS < clock_wall_ms() - begun_ago_ms - SLACK_MS;
}

/* A defined part has no dates. */
static bool was_listed_at_start(const struct request *request, const struct part *extra)
{
	g_autofree char *id = extra->label ? defined_snapshot_id(extra->label, extra->name) : NULL;
	g_autoptr(GArray) at_start = NULL;

	return id && request->run &&
	       (!runs_snapshot_find(request->store, request->run, id, &at_start, NULL) || at_start);
}

void age_weigh_extras(const struct request *request, struct candidate *candidate)
{
	struct agent *agent = candidate->agent;

	for (guint i = agent->extras->len; i-- > 0;) {
		const struct part *extra = PART_AT(agent->extras, i);

		if (was_listed_at_start(request, extra) ||
		    (candidate->unfinished ? was_left_out(request, candidate->unfinished,
							  parts_uid(agent->parts), extra)
					   : request->run && predates_run(request, extra)))
			g_array_remove_index(agent->extras, i);
		else if (agent->parts->len > 0)
			activity_note(agent, G_MAXUINT, extra->placed_ns, 0);
	}
}

/* What is left of the watch for orphans. */
static gint64 watch_left_ms(const struct age_terms *terms, const struct past *past)
{
	gint64 watched_ms = past->unlisted_ms == SIGHTING_NEVER
				    ? 0
				    : MAX(terms->asked_ms - past->unlisted_ms, 0);

	return policy_watch_ms(terms->policy, terms->settle_ms) - watched_ms;
}

/* Ends the reason with what is to come, and names no time that would pass without a removal. */
static enum answer young(struct candidate *candidate, const char *age, const char *taker,
			 gint64 left_ms, const char *setting, char **why)
{
	g_autofree char *left = duration_format(left_ms);

	if (candidate->sign) {
		*why = g_strdup_printf("%s; it will stay when older too, since %s", age,
				       candidate->sign);
		return ANSWER_YES;
	}
	candidate->entry->due_in_ms = left_ms;
	*why = g_strdup_printf("%s; %s can take it in %s at the earliest (%s)", age, taker, left,
			       setting);
	return ANSWER_YES;
}

static enum answer unsettled(struct candidate *candidate, const struct age_terms *terms,
			     gint64 age_ms, char **why)
{
	g_autofree char *age = duration_format(age_ms);

	if (terms->settle_ms == 0) {
		*why = g_strdup_printf("%s; new since the snapshot, and settle is 0",
				       candidate->origin);
		return ANSWER_NO;
	}
	if (age_ms >= terms->settle_ms) {
		*why = g_strdup_printf("%s; at least %s old, so past settle", candidate->origin,
				       age);
		return ANSWER_NO;
	}

	g_autofree char *whole = g_strdup_printf("%s; %s old", candidate->origin, age);
	gint64 left_ms = terms->settle_ms - MAX(age_ms, 0);
	if (terms->is_last_sweep && !candidate->unfinished)
		return young(candidate, whole, "`reap`",
			     MAX(left_ms, watch_left_ms(terms, &candidate->past)),
			     "--settle, orphan_after", why);
	return young(candidate, whole, candidate->unfinished ? "a sweep" : "a sweep of this run",
		     left_ms, "--settle", why);
}

static enum answer unwatched(struct candidate *candidate, const struct age_terms *terms, char **why)
{
	bool first = candidate->past.unlisted_ms == SIGHTING_NEVER;
	gint64 left_ms = watch_left_ms(terms, &candidate->past);
	g_autofree char *watched =
		duration_format(policy_watch_ms(terms->policy, terms->settle_ms) - left_ms);

	if (!first && left_ms <= 0) {
		*why = g_strdup_printf("an orphan at every pass for %s", watched);
		return ANSWER_NO;
	}

	g_autofree char *age = first ? g_strdup("unlisted, but not yet watched")
				     : g_strconcat("unlisted for ", watched, NULL);
	return young(candidate, age, "`reap`", left_ms, "orphan_after, --only", why);
}

/* With no probe to ask, only new contents show that a half-removed directory is in use again. */
static enum answer reoccupied(const struct request *request, struct candidate *candidate,
			      const struct age_terms *terms, char **why)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GPtrArray) paths =
		inventory_paths(candidate->agent->parts, candidate->agent->extras, &error);
	struct tree_measure measure = { 0 };

	for (guint i = 0; !error && i < paths->len; i++)
		tree_measure(paths->pdata[i], request->deadline_ms, &measure, &error);
	if (error)
		return fact_unreadable(error, why);

	gint64 begun_ago_ms = store_now_ms(request->store) - candidate->unfinished->changed_ms;
	gint64 written_ms = markers_written_wall_ms(request->store, MARKER_REMOVAL,
						    candidate->unfinished->token);
	/* The marker was dated by the same clock as the contents, so it shows a step forward. */
	gint64 stepped_ms = written_ms ? clock_wall_ms() - written_ms - begun_ago_ms : 0;
	gint64 age_ms = clock_wall_ms() - measure.added_ns / NS_PER_MS -
			(stepped_ms > SLACK_MS ? stepped_ms : 0);
	return age_ms >= begun_ago_ms ? ANSWER_NO : unsettled(candidate, terms, age_ms, why);
}

enum answer age_is_young(const struct request *request, const struct age_terms *terms,
			 struct candidate *candidate, char **why)
{
	if (request->kind == REQUEST_RUN)
		return unsettled(candidate, terms,
				 terms->asked_ms - MAX(age_present_since_ms(request, candidate),
						       candidate->past.protected_ms),
				 why);
	if (request->kind == REQUEST_ORPHANS)
		return unwatched(candidate, terms, why);
	if (candidate->unfinished && terms->policy->no_probes)
		return reoccupied(request, candidate, terms, why);
	/* What a dead run cannot prove its own is left to the watch for orphans. */
	*why = g_strdup(candidate->origin);
	return candidate->unfinished ? ANSWER_NO : ANSWER_YES;
}
