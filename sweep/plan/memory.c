#include "sweep/plan/memory.h"

#include "policy/base/clock.h"
#include "snapshot/host/place.h"
#include "snapshot/kinds/remnant_names.h"
#include "snapshot/store/lapses.h"
#include "snapshot/store/sightings.h"

static gint64 steady_of_wall(const struct store *store, gint64 wall_ns)
{
	return store_now_ms(store) - MAX(clock_wall_ms() - wall_ns / NS_PER_MS, 0);
}

/* The part's record brought up to the present. *stale if that is not what the database has. */
static bool sighting_recall(struct store *store, const struct part *part, struct sighting *sighting,
			    bool *stale, GError **error)
{
	bool known = false;

	*sighting = (struct sighting){ .stamp = { .kind = part->kind, .name = part->name } };
	if (!sightings_find(store, sighting, &known, error))
		return false;

	bool same = known && part_is_same(&sighting->stamp, part);
	*stale = !same || sighting->stamp.changed_ns != part->changed_ns ||
		 (part->active_ns && sighting->stamp.active_ns != part->active_ns);
	if (!same) {
		gint64 born_ns = part->born_ns ? part->born_ns : part->placed_ns;

		sighting->born_ms = born_ns ? steady_of_wall(store, born_ns) : store_now_ms(store);
		sighting->listed = false;
	}
	if (*stale) {
		sighting->stamp = *part;
		sighting->unchanged_ms = store_now_ms(store);
		sighting->unlisted_ms = SIGHTING_NEVER;
	}
	return true;
}

bool memory_recall(struct store *store, const struct agent *agent, struct past *past,
		   GError **error)
{
	bool has_home = parts_with(agent->parts, IS_HOME) != NULL, watched = true;

	*past = (struct past){ .born_ms = store_now_ms(store), .unlisted_ms = SIGHTING_NEVER };
	for (guint i = 0; i < agent->parts->len; i++) {
		const struct part *part = PART_AT(agent->parts, i);
		struct sighting sighting;
		bool stale = false;

		if (!sighting_recall(store, part, &sighting, &stale, error))
			return false;
		/* Names and uids recur, so an account's record may be of an earlier agent. */
		if (!kind_is(part->kind, IS_ACCOUNT) || agent->parts->len == 1)
			past->born_ms = MIN(past->born_ms, sighting.born_ms);
		past->listed |= sighting.listed && (!kind_is(part->kind, IS_ACCOUNT) || !has_home);
		past->unchanged_ms = MAX(past->unchanged_ms, sighting.unchanged_ms);
		past->unlisted_ms = MAX(past->unlisted_ms, sighting.unlisted_ms);
		watched &= sighting.unlisted_ms != SIGHTING_NEVER;
	}
	if (!watched)
		past->unlisted_ms = SIGHTING_NEVER;
	return true;
}

static gint64 listed_ms_of(const struct look *look, const struct agent *agent)
{
	return MAX(answers_listed_ms(look->answers, agent->id),
		   answers_listed_ms(look->answers, agent->user));
}

/*
 * The last round may have reused an answer from before the look. Only birth times can show that it
 * spoke of an earlier agent with this id, and a probe may list what was made while it ran.
 */
static bool is_born_since_answer(const struct store *store, const struct look *look,
				 const struct agent *agent, gint64 asked_ms)
{
	gint64 answered_ms = asked_ms, born_ns = G_MAXINT64;

	for (guint i = 0; i < look->answers->results->len; i++) {
		const struct probe_result *result = look->answers->results->pdata[i];

		if (result->asked_ms == asked_ms)
			answered_ms = MAX(answered_ms, asked_ms + result->duration_ms);
	}
	for (guint i = 0; i < agent->parts->len; i++) {
		const struct part *part = PART_AT(agent->parts, i);

		if (!kind_is(part->kind, IS_ACCOUNT))
			born_ns = MIN(born_ns, part->born_ns);
	}
	/* A birth in the future is by another clock, and tells no more than none. */
	bool is_dated = born_ns && born_ns / NS_PER_MS <= clock_wall_ms();

	return store_boot_ms(store) + asked_ms < look->looked_ms && is_dated &&
	       steady_of_wall(store, born_ns) > store_boot_ms(store) + answered_ms;
}

static void agent_record(struct store *store, const struct look *look, const struct agent *agent)
{
	gint64 listed_ms = listed_ms_of(look, agent);
	bool listed = listed_ms >= 0;
	bool is_current = listed_ms >= look->answers->asked_ms &&
			  !is_born_since_answer(store, look, agent, listed_ms);
	bool in_doubt = look->orphans == ORPHANS_IN_DOUBT ||
			answers_mention(look->answers, agent->id) ||
			answers_mention(look->answers, agent->user) ||
			(look->doubts && doubts_near_name(look->doubts, agent->id, agent->user));

	for (guint i = 0; i < agent->parts->len; i++) {
		struct sighting sighting;
		bool stale = false;

		if (!sighting_recall(store, PART_AT(agent->parts, i), &sighting, &stale, NULL))
			return;

		const struct sighting before = sighting;
		/* An answer from before the part was born spoke of an earlier agent with this id.
		 */
		sighting.listed |= listed && (is_current ||
					      sighting.born_ms <= store_boot_ms(store) + listed_ms);
		if (listed || in_doubt)
			sighting.unlisted_ms = SIGHTING_NEVER;
		else if (look->orphans == ORPHANS_COUNTED && sighting.unlisted_ms == SIGHTING_NEVER)
			sighting.unlisted_ms = store_now_ms(store);
		if (stale || sighting.listed != before.listed ||
		    sighting.unlisted_ms != before.unlisted_ms)
			sightings_save(store, &sighting);
	}
}

/* The id that the scope gives a part's name, or NULL. */
static char *name_match(const struct scope *scope, const char *name)
{
	const struct pattern *user = scope_pattern(scope, IS_ACCOUNT);
	g_autofree char *directory = g_path_get_dirname(name);
	char *id = NULL;

	if (name[0] != '/')
		return user ? scope_match(scope, user, name) : NULL;
	scope_match_entry(scope, directory, place_name(name), &id);
	return id;
}

static void remnants_forget(struct store *store, const struct look *look)
{
	g_autoptr(GPtrArray) names = sightings_names(store, NULL);
	g_autoptr(GHashTable) present = g_hash_table_new(g_str_hash, g_str_equal);

	for (guint i = 0; i < look->inventory->len; i++) {
		const GArray *parts = ((struct agent *)look->inventory->pdata[i])->parts;

		for (guint part = 0; part < parts->len; part++)
			g_hash_table_add(present, PART_AT(parts, part)->name);
	}
	for (guint i = 0; names && i < names->len; i++) {
		g_autofree char *id = name_match(look->scope, names->pdata[i]);

		if (!id && !g_hash_table_contains(present, names->pdata[i]) &&
		    remnant_name_fits(look->scope, names->pdata[i]))
			sightings_miss(store, names->pdata[i], look->looked_ms);
	}
}

static void lapses_note(struct store *store, const struct look *look, const GPtrArray *names)
{
	const struct pattern *homes = scope_pattern(look->scope, IS_HOME);

	for (guint i = 0; i < names->len; i++) {
		const char *name = names->pdata[i];
		g_autofree char *id = name[0] == '/' ? NULL : name_match(look->scope, name);
		const struct agent *agent = id ? inventory_find(look->inventory, id) : NULL;
		g_autofree char *home = id && homes ? pattern_expand(homes, id) : NULL;

		if (id && !(agent && parts_find(agent->parts, name)))
			lapses_add(store, name, home, look->looked_ms);
	}
}

static void absent_forget(struct store *store, const struct look *look)
{
	g_autoptr(GPtrArray) names = sightings_names(store, NULL);

	if (names)
		lapses_note(store, look, names);
	for (guint i = 0; names && i < names->len; i++) {
		g_autofree char *id = name_match(look->scope, names->pdata[i]);
		const struct agent *agent = id ? inventory_find(look->inventory, id) : NULL;

		if (id && !(agent && parts_find(agent->parts, names->pdata[i])))
			sightings_miss(store, names->pdata[i], look->looked_ms);
	}
	sightings_prune(store);
}

void memory_record(struct store *store, const struct look *look)
{
	if (look->whole)
		(look->remnants ? remnants_forget : absent_forget)(store, look);
	for (guint i = 0; i < look->inventory->len; i++)
		agent_record(store, look, look->inventory->pdata[i]);
}

bool memory_note_listings(struct store *store, const struct look *look, GError **error)
{
	store_begin(store);
	for (guint i = 0; i < look->inventory->len; i++)
		if (listed_ms_of(look, look->inventory->pdata[i]) >= 0)
			agent_record(store, look, look->inventory->pdata[i]);
	return store_commit(store, error);
}
