#include "sweep/apply/renumber.h"

#include "policy/base/fault.h"
#include "snapshot/host/place.h"
#include "snapshot/host/saved_rows.h"
#include "sweep/apply/quarantine.h"
#include "sweep/kinds/handover.h"
#include "sweep/kinds/renumbered_rows.h"

static bool journal_reserve(struct store *store, struct free_ids *ids, GError **error)
{
	for (enum removal_state state = REMOVAL_BEGUN; state <= REMOVAL_RESTORING; state++) {
		g_autoptr(GPtrArray) removals = journal_in_state(store, state, error);

		if (!removals)
			return false;
		for (guint i = 0; i < removals->len; i++)
			if (((struct removal *)removals->pdata[i])->account_rows)
				free_ids_reserve(
					ids, ((struct removal *)removals->pdata[i])->account_rows);
	}
	return true;
}

static bool extra_resolve(const char *text, const char *id, gint64 uid, char **real, GError **error)
{
	g_autofree char *path = scope_fill(text, id, uid);
	const char *fixed_end = memrchr(text, '/', strcspn(text, "{"));

	return !path || place_resolve(path, (size_t)(fixed_end - text), real, error);
}

/* An extra that is named after the uid would otherwise go to that uid's present owner. */
static bool extras_redirect(struct removal *removal, gint64 uid, GError **error)
{
	g_autoptr(Config) config = config_recall(removal->config.path, removal->config.text, error);

	for (guint e = 0; config && e < config->scope.extras->len; e++) {
		const char *text = config->scope.extras->pdata[e];
		g_autofree char *old = NULL, *fresh = NULL;

		if (!extra_resolve(text, removal->agent, parts_uid(removal->parts), &old, error) ||
		    !extra_resolve(text, removal->agent, uid, &fresh, error))
			return false;
		for (guint i = 0; old && fresh && i < removal->moves->len; i++) {
			struct move *move = MOVE_AT(removal, i);

			if (!g_str_equal(move->origin, old))
				continue;
			g_free(move->origin);
			move->origin = g_strdup(fresh);
		}
	}
	return config != NULL;
}

bool renumber_draft(struct store *store, struct removal *removal, const struct account_files *files,
		    GPtrArray *lost, GError **error)
{
	g_autoptr(FreeIds) ids = free_ids_new(files);
	g_autofree char *rows =
		journal_reserve(store, ids, error)
			? rows_renumber(files, removal->account_rows, ids, lost, error)
			: NULL;
	g_autofree char *number = rows ? rows_saved_field(rows, FILE_PASSWD, FIELD_ID) : NULL;
	gint64 uid = number ? g_ascii_strtoll(number, NULL, 10) : -1;

	if (!rows || !extras_redirect(removal, uid, error))
		return false;
	for (guint i = 0; i < removal->parts->len; i++)
		if (kind_is(PART_AT(removal->parts, i)->kind, IS_ACCOUNT))
			PART_AT(removal->parts, i)->id.account.uid = uid;
	g_free(removal->account_rows);
	removal->account_rows = g_steal_pointer(&rows);
	return true;
}

bool renumber_was_done(const struct removal *removal)
{
	g_autoptr(GArray) shifts = id_shifts_read(removal->account_rows);

	return shifts->len > 0;
}

static bool moves_visit(const struct removal *removal, struct handover *handover,
			bool (*visit)(struct handover *, const char *, const char *, GError **),
			GError **error)
{
	for (guint i = 0; i < removal->moves->len; i++) {
		const struct move *move = MOVE_AT(removal, i);

		if (quarantine_holds(move) != ANSWER_NO &&
		    !visit(handover, move->held, move->origin, error))
			return fault_context(error, "its files stay in the quarantine until they "
						    "have their new owner");
	}
	return true;
}

bool renumber_files(struct store *store, struct removal *removal, gint64 deadline_ms,
		    GPtrArray *lost, GError **error)
{
	if (!renumber_was_done(removal))
		return true;

	g_autoptr(Handover) handover = handover_new(removal->account_rows, deadline_ms);
	if (!moves_visit(removal, handover, handover_survey, error))
		return false;
	if (*handover_notes(handover)) {
		g_autofree char *before = removal->account_rows;

		removal->account_rows = g_strconcat(before, handover_notes(handover), NULL);
		if (!journal_write(store, removal, error))
			return false;
	}
	if (!moves_visit(removal, handover, handover_apply, error))
		return false;
	handover_describe(handover, lost);
	return true;
}
