/* Deletes accounts through shadow's own tools, for a site that expects more than a rewrite. */
#include "policy/base/clock.h"
#include "policy/base/fault.h"
#include "probes/child.h"
#include "sweep/kinds/account_delete.h"
#include "sweep/kinds/account_edits.h"
#include "sweep/kinds/account_files.h"
#include "sweep/kinds/account_site.h"
#include "sweep/kinds/row_deletions.h"

#define USERDEL_STATUS_BUSY 8

static bool rows_sweep_up(const struct site *site, const struct removal *removal, GError **error)
{
	g_autoptr(AccountFiles) files = account_files_lock(site->deadline_ms, error);

	if (files)
		rows_clear(files, removal->account_rows);
	return files && account_files_write_removal(files, error);
}

/* Removes the account's own group if userdel has left it only for want of USERGROUPS_ENAB. */
static void group_follow(struct site *site, struct target *target)
{
	const char *user = target->subject.user;
	g_autoptr(AccountFiles) files = account_files_read(NULL);
	g_autoptr(GPtrArray) row_deletions = g_ptr_array_new();
	g_autoptr(GError) refusal = NULL;
	struct child groupdel = { .argv = (const char *const[]){ "groupdel", "--", user, NULL },
				  .deadline_ms = site->deadline_ms,
				  .lock_fd = &site->lock_fd };

	if (!files || !row_find(files->lines[FILE_GROUP], FIELD_NAME, user) ||
	    row_named(files, FILE_PASSWD, user))
		return;

	g_autoptr(RowDeletion) row_deletion =
		row_deletion_new(files, target->removal->account_rows);
	if (!row_deletion)
		return;
	g_ptr_array_add(row_deletions, row_deletion);
	row_deletions_apply(files, row_deletions);
	if (row_deletion->group_stays || site_has_user_groups()) {
		account_delete_note_group(target, row_deletion->group_stays
							  ? row_deletion->group_stays
							  : "userdel left it");
	} else if (!child_run(&groupdel, &refusal)) {
		g_prefix_error(&refusal, "groupdel ");
		account_delete_note_group(target, refusal->message);
	}
}

/*
 * YES if the account is still there. A freed name and uid may be taken again at once, by a useradd
 * that waited for the lock, so after a success only an untouched passwd shows that.
 */
static enum answer userdel_run(struct site *site, struct target *target, struct child *userdel,
			       GError **refusal, GError **error)
{
	gint64 before_ns = accounts_changed_ns();

	if (!journal_note_userdel(site->store, target->removal, before_ns, error))
		return ANSWER_UNKNOWN;
	if (!account_delete_is_timely(site, target, 1)) {
		journal_note_userdel(site->store, target->removal, 0, error);
		return ANSWER_UNKNOWN;
	}
	if (child_run(userdel, refusal) && accounts_changed_ns() != before_ns)
		return ANSWER_NO;

	enum answer stays = target_has_account_now(site, target, error);
	if (stays == ANSWER_YES && !journal_note_userdel(site->store, target->removal, 0, error))
		return ANSWER_UNKNOWN;
	return stays;
}

static bool account_delete(struct site *site, struct target *target, GError **error)
{
	g_autoptr(GError) refusal = NULL;
	/* Never -r or -f: they cross mounts, trust the home field and leave processes running. */
	struct child userdel = {
		.argv = (const char *const[]){ "userdel", "--", target->subject.user, NULL },
		.deadline_ms = site->deadline_ms,
		/* If we are killed it goes on, and the next sweep must not undo things under it. */
		.lock_fd = &site->lock_fd,
	};
	enum answer stays = userdel_run(site, target, &userdel, &refusal, error);

	/* It writes passwd first, so a failure may have left rows in other files. */
	if (stays == ANSWER_UNKNOWN ||
	    (stays == ANSWER_NO && refusal && !rows_sweep_up(site, target->removal, error)))
		return false;
	if (stays == ANSWER_NO) {
		group_follow(site, target);
		return true;
	}
	if (!refusal || clock_left_ms(site->deadline_ms) == 0 ||
	    (++target->tries >= ACCOUNT_DELETE_TRIES && !account_files_busy()))
		return fault(error, "left: the account %s; userdel %s", target->subject.user,
			     refusal ? refusal->message : "did not remove it");
	process_table_forget(site->process_table);
	account_delete_repeat(target, userdel.status == USERDEL_STATUS_BUSY ? PHASE_KILL
									    : PHASE_DELETE_ACCOUNT);
	return true;
}

void account_delete_by_userdel(struct site *site, const GPtrArray *targets)
{
	/* A check costs more the more there are, so a long queue has fewer. */
	gint64 stale_ms = MIN(site->fresh_until_ms,
			      clock_boot_ms() + ACCOUNT_DELETE_PATIENCE_MS + targets->len);

	for (guint i = 0; i < targets->len; i++) {
		struct target *target = targets->pdata[i];
		GError *error = NULL;

		if (clock_left_ms(site->deadline_ms) == 0)
			fault(&error, "left: the account %s, since the deadline passed",
			      target->subject.user);
		else if (i > 0 && clock_left_ms(stale_ms) == 0)
			target->next = PHASE_DELETE_ACCOUNT;
		/*
		 * userdel would wait for the lock itself, but then act on old evidence. Where there
		 * is always a queue it has to, since the lock cannot be handed to it.
		 */
		else if (site->lock_waits < ACCOUNT_DELETE_TRIES - 1 && account_files_busy())
			account_delete_repeat(target, PHASE_DELETE_ACCOUNT);
		else if (target_has_account_now(site, target, &error) == ANSWER_YES)
			account_delete(site, target, &error);
		else if (!error)
			rows_sweep_up(site, target->removal, &error);
		target_fail(target, &error);
	}
}
