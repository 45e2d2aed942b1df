#include "sweep/kinds/account_delete.h"

#include "policy/base/clock.h"
#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "snapshot/host/place.h"
#include "snapshot/host/saved_rows.h"
#include "snapshot/store/passwd_witness.h"
#include "sweep/kinds/account_edits.h"
#include "sweep/kinds/account_files.h"
#include "sweep/kinds/account_notices.h"

/* However short max_answer_age is, it must leave time to write the journal. */
#define SHORTEST_WINDOW_MS 250
/* How long useradd may be kept waiting for a check, whose probes may in turn wait for useradd. */
#define LONGEST_TURN_MS SECOND_MS

void account_delete_repeat(struct target *target, enum phase phase)
{
	target->prepared = false;
	target->next = phase;
}

bool account_delete_goes_on(const struct target *target)
{
	return target->failure->len == 0 && target->next > PHASE_DELETE_ACCOUNT;
}

/* All of its files have gone by now, so a home at the old place is a new account's. */
static bool home_is_back(const struct removal *removal)
{
	for (guint i = 0; i < removal->moves->len; i++)
		if (MOVE_AT(removal, i)->is_home &&
		    place_exists(MOVE_AT(removal, i)->origin) != ANSWER_NO)
			return true;
	return false;
}

bool account_delete_is_timely(const struct site *site, struct target *target, guint batch_size)
{
	gint64 until_ms =
		MAX(site->fresh_until_ms, site->checked_ms + SHORTEST_WINDOW_MS + batch_size);

	if (clock_left_ms(until_ms) > 0 && !home_is_back(target->removal))
		return true;
	if (clock_left_ms(site->deadline_ms) > 0)
		account_delete_repeat(target, PHASE_DELETE_ACCOUNT);
	else
		g_string_printf(target->failure, "left: the account %s, since the deadline passed",
				target->subject.user);
	return false;
}

void account_delete_note_group(struct target *target, const char *why)
{
	if (why)
		g_string_printf(target->remark, "; the group %s stays, since %s",
				target->subject.user, why);
}

/* Takes the error, if there is one. */
static void all_fail(const GPtrArray *targets, GError **error)
{
	for (guint i = 0; *error && i < targets->len; i++) {
		GError *copy =
			account_delete_goes_on(targets->pdata[i]) ? g_error_copy(*error) : NULL;

		target_fail(targets->pdata[i], &copy);
	}
	g_clear_error(error);
}

static void all_repeat(const GPtrArray *targets)
{
	for (guint i = 0; i < targets->len; i++)
		if (account_delete_goes_on(targets->pdata[i]))
			((struct target *)targets->pdata[i])->next = PHASE_DELETE_ACCOUNT;
}

int account_delete_await_turn(struct site *site, const GPtrArray *targets)
{
	GError *error = NULL;
	AUTO_FD int fd = site->turn ? account_turn_claim(g_steal_pointer(&site->turn))
				    : account_lock_open(&error);

	if (fd >= 0 && account_files_await_turn(fd, site->deadline_ms))
		return g_steal_fd(&fd);
	for (guint i = 0; !error && i < targets->len; i++) {
		struct target *target = targets->pdata[i];

		if (account_delete_goes_on(target))
			g_string_printf(
				target->failure,
				"left: the account %s, since passwd was locked until the deadline",
				target->subject.user);
	}
	all_fail(targets, &error);
	return -1;
}

/*
 * After a wait the evidence is checked again. On a host where there is always a queue that would
 * never end, so from the second wait on the lock is kept through the check.
 */
static struct account_files *files_take(struct site *site, const GPtrArray *targets, GError **error)
{
	gint64 patience_ms = clock_boot_ms() + ACCOUNT_DELETE_PATIENCE_MS;
	AUTO_FD int fd = account_delete_await_turn(site, targets);
	struct account_files *files = NULL;

	if (fd < 0)
		return NULL;
	if (clock_left_ms(patience_ms) == 0) {
		if (site->lock_waits++ > 0)
			site->turn = account_turn_keep(g_steal_fd(&fd), LONGEST_TURN_MS);
		all_repeat(targets);
	} else if (account_files_lock_in_turn(&fd, &files, error) == ANSWER_NO) {
		all_repeat(targets);
	}
	return files;
}

/* Sees under the locks that no name or uid has changed hands. NULL if no target goes on. */
static struct account_files *files_lock(struct site *site, const GPtrArray *targets)
{
	GError *error = NULL;
	g_autoptr(AccountFiles) files = files_take(site, targets, &error);

	if (!files || !accounts_refresh(&site->accounts, &error)) {
		all_fail(targets, &error);
		return NULL;
	}
	for (guint i = 0; i < targets->len; i++) {
		struct target *target = targets->pdata[i];

		if (target->subject.uid >= 0 && account_delete_goes_on(target))
			target_has_account(site->accounts, target, &error);
		target_fail(target, &error);
	}
	return g_steal_pointer(&files);
}

void account_delete_numbered_rows(struct site *site, const GPtrArray *all)
{
	g_autoptr(GPtrArray) targets = g_ptr_array_new();
	g_autoptr(GHashTable) uids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GError *error = NULL;

	for (guint i = 0; i < all->len; i++) {
		struct target *target = all->pdata[i];

		if (target->has_numbered_rows && target->subject.uid >= 0)
			g_ptr_array_add(targets, target);
	}

	g_autoptr(AccountFiles) files = targets->len > 0 ? files_lock(site, targets) : NULL;
	for (guint i = 0; files && i < targets->len; i++) {
		struct target *target = targets->pdata[i];
		char **saved = &target->removal->account_rows;
		g_autofree char *uid = rows_number(files, *saved);

		target->has_numbered_rows = false;
		if (!uid || !account_delete_goes_on(target) ||
		    !accounts_find(site->accounts, target->subject.user))
			continue;
		target->unrecorded = rows_save_numbered(files, saved);
		if (target->unrecorded)
			account_delete_repeat(target, PHASE_DELETE_ACCOUNT);
		else
			g_hash_table_add(uids, g_steal_pointer(&uid));
	}
	if (!files)
		return;
	rows_drop_numbered(files, uids);
	account_files_write(files, &error);
	all_fail(targets, &error);
}

static void occupied_hold_back(struct site *site, const GPtrArray *targets)
{
	GError *error = NULL;
	/* A new table, since the site's passes over the processes that it already knows. */
	g_autoptr(ProcessTable) processes = process_table_new();
	bool loaded = process_table_load(processes, &error);

	for (guint i = 0; loaded && i < targets->len; i++) {
		struct target *target = targets->pdata[i];
		g_autoptr(GArray) subuids = rows_subuids(site->rows, target->removal->account_rows);
		pid_t pid = target->subject.uid < 0
				    ? 0
				    : process_table_find_user(processes, (uid_t)target->subject.uid,
							      subuids);

		if (!pid)
			continue;
		process_table_forget(site->process_table);
		if (++target->tries < ACCOUNT_DELETE_TRIES && clock_left_ms(site->deadline_ms) > 0)
			account_delete_repeat(target, PHASE_KILL);
		else
			g_string_printf(target->failure,
					"left: the account %s, which is used by process %d",
					target->subject.user, pid);
	}
	all_fail(targets, &error);
}

/* Journals the date of passwd, for those with an account that go on or else for those that do not.
 */
static bool passwd_times_record(struct site *site, const GPtrArray *targets, bool going,
				gint64 changed_ns, GError **error)
{
	g_autoptr(GPtrArray) removals = g_ptr_array_new();

	for (guint i = 0; i < targets->len; i++) {
		struct target *target = targets->pdata[i];

		if (target->subject.uid >= 0 && account_delete_goes_on(target) == going &&
		    target->removal->passwd_changed_ns != changed_ns)
			g_ptr_array_add(removals, target->removal);
	}
	return removals->len == 0 ||
	       journal_note_userdels(site->store, removals, changed_ns, error);
}

static GPtrArray *row_deletions_gather(struct account_files *files, const GPtrArray *targets)
{
	GPtrArray *row_deletions =
		g_ptr_array_new_with_free_func((GDestroyNotify)row_deletion_free);

	for (guint i = 0; i < targets->len; i++) {
		struct target *target = targets->pdata[i];
		const char *saved = target->removal->account_rows;
		/* If its account went earlier, one with that name is a new one. */
		bool has_successor = target->subject.uid < 0 &&
				     row_named(files, FILE_PASSWD, target->subject.user);

		if (!account_delete_goes_on(target) || has_successor)
			continue;

		g_autoptr(RowDeletion) row_deletion = row_deletion_new(files, saved);
		if (!row_deletion || !g_str_equal(row_deletion->user, target->subject.user)) {
			if (target->subject.uid >= 0)
				g_string_assign(target->failure, "its saved account is damaged");
			continue;
		}
		if (target->group_stays)
			row_deletion->group_stays = target->group_stays;
		row_deletion->data = target;
		rows_clear_numbered(files, saved);
		g_ptr_array_add(row_deletions, g_steal_pointer(&row_deletion));
	}
	return row_deletions;
}

/*
 * Under the locks, so that a sweep which is killed while it waits for them notes no ctime. useradd
 * waits meanwhile, so a busy database sends them all back instead.
 */
static bool row_deletions_mark(struct site *site, const GPtrArray *targets, gint64 changed_ns,
			       GError **error)
{
	gint64 patience_ms = clock_boot_ms() + ACCOUNT_DELETE_PATIENCE_MS;
	gint64 deadline_ms = store_set_deadline(site->store, patience_ms);
	bool marked = passwd_times_record(site, targets, true, changed_ns, error);

	store_set_deadline(site->store, deadline_ms);
	if (!marked && (clock_left_ms(patience_ms) > 0 || clock_left_ms(site->deadline_ms) == 0))
		return false;
	g_clear_error(error);
	for (guint i = 0; i < targets->len; i++) {
		struct target *target = targets->pdata[i];

		if (account_delete_goes_on(target) && !marked)
			account_delete_repeat(target, PHASE_DELETE_ACCOUNT);
		else if (account_delete_goes_on(target) && target->subject.uid >= 0)
			account_delete_is_timely(site, target, targets->len);
	}
	return marked;
}

/* Gives those that have left passwd, though the other files may have failed. NULL for none. */
static GPtrArray *row_deletions_write(struct site *site, struct account_files *files,
				      const GPtrArray *targets, gint64 before_ns, GError **error)
{
	if (!row_deletions_mark(site, targets, before_ns, error))
		return NULL;

	g_autoptr(GPtrArray) row_deletions = row_deletions_gather(files, targets);
	row_deletions_apply(files, row_deletions);
	if (!account_files_write_removal(files, error) && accounts_changed_ns() == before_ns)
		return NULL;
	return g_steal_pointer(&row_deletions);
}

static GPtrArray *files_rewrite(struct site *site, const GPtrArray *targets, GError **error)
{
	g_autoptr(AccountFiles) files = files_lock(site, targets);
	gint64 before_ns = accounts_changed_ns();

	if (!files)
		return NULL;
	passwd_witnesses_prune(site->store);

	bool has_witness = passwd_witness_make(before_ns);
	GPtrArray *row_deletions = row_deletions_write(site, files, targets, before_ns, error);
	if (has_witness)
		passwd_witness_dismiss(before_ns);
	return row_deletions;
}

void account_delete_by_rewrite(struct site *site, const GPtrArray *targets)
{
	g_autoptr(GPtrArray) row_deletions = NULL;
	g_autoptr(GError) undescribed = NULL;
	GError *error = NULL;

	occupied_hold_back(site, targets);
	row_deletions = files_rewrite(site, targets, &error);
	if (!row_deletions)
		all_fail(targets, &error);
	/* Left standing, the ctime would have an account that stays pass for a new one. */
	if (!passwd_times_record(site, targets, false, 0, &undescribed))
		for (guint i = 0; i < targets->len; i++)
			((struct target *)targets->pdata[i])->unrecorded |=
				!account_delete_goes_on(targets->pdata[i]);
	if (!row_deletions || row_deletions->len == 0)
		return;
	notices_flush_caches();
	notices_send(row_deletions, !error);
	for (guint i = 0; i < row_deletions->len; i++) {
		const struct row_deletion *row_deletion = row_deletions->pdata[i];

		account_delete_note_group(row_deletion->data, row_deletion->group_stays);
	}
	all_fail(targets, &error);
}
