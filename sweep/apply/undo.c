#include "sweep/apply/undo.h"

#include "policy/base/fault.h"
#include "policy/base/text.h"
#include "sweep/apply/record.h"
#include "sweep/apply/restore.h"

static void reason_extend(struct plan_entry *entry, const char *what, GPtrArray *lost)
{
	GString *reason = g_string_new(entry->reason);

	g_string_append_printf(reason, "; %s", what);
	for (guint i = 0; i < lost->len; i++)
		g_string_append_printf(reason, "%s%s", i ? "; " : ", but for ",
				       (char *)lost->pdata[i]);
	g_free(entry->reason);
	entry->reason = g_string_free(reason, false);
}

static enum succession succession_of(const struct removal *removal, const GArray *now,
				     struct signs signs)
{
	g_autoptr(AccountFiles) files = NULL;

	removal_read_signs(removal, now, &files, &signs, NULL);
	return successor_judge(&signs);
}

/* The undos before this one may have waited long, and its id have passed on since the check. */
static void succession_renew(struct plan_entry *entry, const struct removal *removal)
{
	g_autoptr(Agent) now = restore_look(removal, NULL);
	struct signs signs = entry->signs;

	if (!now)
		return;
	signs.doubtful = now->doubt;

	enum succession latest = succession_of(removal, now->parts, signs);
	if (latest == SUCCESSION_CERTAIN || latest == SUCCESSION_UNHEARD)
		entry->succession = latest;
}

bool undo_if_wanted(struct store *store, struct run *actor, struct plan_entry *entry,
		    struct removal *removal, gint64 deadline_ms, GPtrArray *notes, GError **error)
{
	g_autoptr(GPtrArray) lost = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GError) failure = NULL;
	struct event event = { .agent = removal->agent, .user = entry->user, .enforced = true };
	bool wanted = entry->verdict == KEPT_LIVE || entry->verdict == KEPT_PROTECTED;

	entry->succession = succession_of(removal, entry->parts_now, entry->signs);
	if (!wanted && entry->succession < SUCCESSION_TAKEN_OVER)
		return true;
	if (entry->succession != SUCCESSION_CERTAIN)
		succession_renew(entry, removal);
	if (entry->succession == SUCCESSION_UNHEARD)
		return true;

	bool superseded = entry->succession == SUCCESSION_CERTAIN;
	bool undone = !superseded && restore_put_back(store, removal, deadline_ms, lost, &failure);
	if (superseded) {
		text_add_line(notes,
			      "%s may have been made again since its removal began, so the earlier "
			      "one's files stay in the quarantine",
			      removal->agent);
	} else if (undone) {
		reason_extend(entry, "its removal was undone", lost);
	} else {
		g_autofree char *what =
			g_strconcat("its removal cannot be undone: ", failure->message, NULL);

		g_ptr_array_set_size(lost, 0);
		reason_extend(entry, what, lost);
		entry->verdict = FAILED;
	}
	event.outcome =
		(char *)(undone ? OUTCOME_UNDONE : verdict_name(superseded ? DELETED : FAILED));
	event.reason = superseded ? removal->reason : entry->reason;
	if (!record_announce(store, actor, event, error))
		return false;
	/* Somebody wants it, so its home gets the quarantine's whole term. */
	if (failure && removal->own && failure->code == FAULT_HELD_BACK) {
		removal->own = false;
		if (!journal_write(store, removal, error))
			return false;
	}
	if (failure && failure->code != FAULT_HELD_BACK)
		return true;
	return undone && !restore_anything_held(removal)
		       ? journal_delete(store, removal, error)
		       : journal_advance(store, removal, REMOVAL_HELD, error);
}
