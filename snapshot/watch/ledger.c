#include "snapshot/watch/ledger.h"

#include "policy/base/descriptor.h"
#include "snapshot/host/place.h"
#include "snapshot/host/stamp.h"
#include "snapshot/kinds/inventory.h"
#include "snapshot/store/history.h"

/* Who has written passwd since it was last read. A new account is the work of one of them. */
struct account_writers {
	bool run;
	bool other;
	GArray *makers;
	struct origin *latest;
};

struct ledger {
	struct store *store;
	const struct run *run;
	const struct scope *scope;
	struct lineage *lineage;
	struct trace_queue *traces;
	GHashTable *claims;    /* id to struct claim; those that it lacks may be in the database */
	GHashTable *unstamped; /* path to struct pending */
	GHashTable *unsaved;   /* claims */
	GHashTable *credited;  /* ids whose account's maker is known */
	guint64 writes;	       /* of parts, so far */
	struct accounts *accounts;
	struct account_writers writers;
	bool accounts_written; /* since they were last read */
	GPtrArray *newcomers;  /* claims whose account has just appeared */
	bool unreadable;       /* a claim could not be read back */
};

/* A part that has been written, and not yet stamped. */
struct pending {
	char *path; /* its key in the table, which frees it */
	const struct pattern *pattern;
	struct claim *claim;
	bool by_run;	       /* the run made it or wrote its content */
	struct origin *origin; /* of the write that made it the run's, or else of the last */
	guint64 order;	       /* of that write */
};

static void pending_free(void *pending)
{
	origin_release(((struct pending *)pending)->origin);
	g_free(pending);
}

struct ledger *ledger_new(struct store *store, const struct run *run, const struct scope *scope,
			  struct lineage *lineage, struct trace_queue *traces, GError **error)
{
	g_autoptr(Ledger) ledger = g_new(struct ledger, 1);

	*ledger = (struct ledger){
		.store = store,
		.run = run,
		.scope = scope,
		.lineage = lineage,
		.traces = traces,
		.claims = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
						(GDestroyNotify)claim_free),
		.unstamped = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, pending_free),
		.unsaved = g_hash_table_new(NULL, NULL),
		.credited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.writers.makers = g_array_new(false, false, sizeof(struct process)),
		.newcomers = g_ptr_array_new(),
	};
	if (scope_pattern(scope, IS_ACCOUNT) && !accounts_refresh(&ledger->accounts, error))
		return NULL;
	return g_steal_pointer(&ledger);
}

void ledger_free(struct ledger *ledger)
{
	g_hash_table_unref(ledger->claims);
	g_hash_table_unref(ledger->unstamped);
	g_hash_table_unref(ledger->unsaved);
	g_hash_table_unref(ledger->credited);
	g_clear_pointer(&ledger->accounts, accounts_free);
	g_array_unref(ledger->writers.makers);
	origin_release(ledger->writers.latest);
	g_ptr_array_unref(ledger->newcomers);
	g_free(ledger);
}

static void claim_date(const struct ledger *ledger, struct claim *claim)
{
	claim->last_ms = store_now_ms(ledger->store);
	if (!claim->first_ms)
		claim->first_ms = claim->last_ms;
}

static bool file_stamp(struct part *part)
{
	g_autofree char *directory = g_path_get_dirname(part->name);
	AUTO_FD int fd = -1;

	return inventory_open_directory(directory, &fd, NULL) && fd >= 0 &&
	       part_stamp(part, fd, place_name(part->name)) == ANSWER_YES;
}

static bool has_files(const struct claim *claim)
{
	for (guint i = 0; i < claim->parts->len; i++) {
		const struct part *part = PART_AT(claim->parts, i);
		struct part now = { .kind = part->kind, .name = part->name };

		if (!kind_is(part->kind, IS_ACCOUNT) && file_stamp(&now) &&
		    part_is_same(part, &now))
			return true;
	}
	return false;
}

static gboolean is_pending_on(G_GNUC_UNUSED void *path, void *pending, void *claim)
{
	return ((const struct pending *)pending)->claim == claim;
}

/*
 * Whether sweepsafe has removed all that the claim tells of. Its merely being gone is not enough,
 * since the job may have moved a tenant's files away and be about to move them back.
 */
static bool was_removed(struct ledger *ledger, struct claim *claim)
{
	bool removed = false;

	return history_was_removed(ledger->store, claim->agent, claim->last_ms, &removed, NULL) &&
	       removed && !parts_with(claim->parts, IS_ACCOUNT) && !has_files(claim) &&
	       !g_hash_table_find(ledger->unstamped, is_pending_on, claim);
}

/* The agent's claim, about to take a write, and marked as changed. */
static struct claim *claim_touch(struct ledger *ledger, const char *id)
{
	struct claim *claim = g_hash_table_lookup(ledger->claims, id);

	if (!claim) {
		ledger->unreadable |= !claims_find(ledger->store, ledger->run, id, &claim, NULL);
		if (!claim)
			claim = claim_new(ledger->run->serial, id);
		g_hash_table_insert(ledger->claims, claim->agent, claim);
	}
	if ((claim->by_other || claim->account_in_doubt) && was_removed(ledger, claim))
		claim->by_run = claim->by_other = claim->account_in_doubt = false;
	g_hash_table_add(ledger->unsaved, claim);
	return claim;
}

static void makers_merge(GArray *into, const GArray *from)
{
	for (guint i = 0; i < from->len; i++)
		if (!process_is_among(&g_array_index(from, struct process, i), into))
			g_array_append_val(into, g_array_index(from, struct process, i));
}

static void part_enter(struct ledger *ledger, const struct write *write)
{
	struct pending pending = { .path = pattern_expand(write->pattern, write->id),
				   .pattern = write->pattern,
				   .claim = claim_touch(ledger, write->id),
				   .order = ledger->writes++ };
	struct pending *earlier = g_hash_table_lookup(ledger->unstamped, pending.path);

	claim_date(ledger, pending.claim);
	if (write->kind != WRITE_FOUND) {
		pending.origin = lineage_origin(ledger->lineage, write->pid);
		makers_merge(pending.claim->makers, pending.origin->makers);

		bool ours = pending.origin->ours == ANSWER_YES;
		pending.claim->by_other |= !ours;
		pending.by_run =
			ours && (write->kind == WRITE_CONTENT || (earlier && earlier->by_run));
		pending.claim->by_run |= pending.by_run;
	}
	if (pending.by_run && earlier && earlier->by_run) {
		origin_release(pending.origin);
		pending.origin = g_steal_pointer(&earlier->origin);
		pending.order = earlier->order;
	}
	g_hash_table_replace(ledger->unstamped, pending.path, g_memdup2(&pending, sizeof pending));
}

/* Takes over the origin. */
static void writer_add(struct account_writers *writers, struct origin *origin)
{
	makers_merge(writers->makers, origin->makers);
	if (origin->ours == ANSWER_YES)
		writers->run = true;
	else
		writers->other = true;
	origin_release(writers->latest);
	writers->latest = origin;
}

bool ledger_enter(struct ledger *ledger, const GArray *batch)
{
	for (guint i = 0; i < batch->len; i++) {
		const struct write *write = &g_array_index(batch, struct write, i);

		if (write->kind != WRITE_ACCOUNTS) {
			part_enter(ledger, write);
			continue;
		}
		if (!ledger->accounts)
			continue;
		ledger->accounts_written = true;
		writer_add(&ledger->writers, lineage_origin(ledger->lineage, write->pid));
	}
	return !ledger->unreadable && g_hash_table_size(ledger->claims) <= INVENTORY_LIMIT_AGENTS;
}

/* Ids recur. If nothing is left of what had this one, a new agent is born, and it is true. */
static bool claim_put(struct ledger *ledger, struct claim *claim, const struct part *part)
{
	if (!parts_with(claim->parts, IS_ACCOUNT) && claim->parts->len > 0 && !has_files(claim)) {
		g_array_set_size(claim->parts, 0);
		claim->first_ms = claim->last_ms;
	}

	bool is_first = claim->parts->len == 0;
	parts_put(claim->parts, part);
	g_hash_table_add(ledger->unsaved, claim);
	return is_first;
}

/* An agent's maker is whoever made its account, or else its first file. */
static void maker_note(struct ledger *ledger, const struct claim *claim,
		       const struct origin *origin)
{
	trace_queue_put(ledger->traces, origin_trace(origin, TRACE_AGENT, claim->agent));
}

static void part_restamp(struct ledger *ledger, const struct pending *pending)
{
	struct part part = { .kind = pending->pattern->kind, .name = pending->path };

	/* One that cannot be stamped keeps its old stamp or none, and so reads as changed. */
	if (!file_stamp(&part))
		return;

	bool is_first = claim_put(ledger, pending->claim, &part);
	if (!pending->by_run)
		return;
	if ((is_first || pending->claim->written->len == 0) &&
	    !g_hash_table_contains(ledger->credited, pending->claim->agent))
		maker_note(ledger, pending->claim, pending->origin);
	parts_put(pending->claim->written, &part);
}

static int pending_compare(const void *left, const void *right)
{
	const struct pending *a = left, *b = right;

	return (a->order > b->order) - (a->order < b->order);
}

static void parts_restamp(struct ledger *ledger)
{
	g_autoptr(GList) all =
		g_list_sort(g_hash_table_get_values(ledger->unstamped), pending_compare);

	for (const GList *each = all; each; each = each->next)
		part_restamp(ledger, each->data);
	g_hash_table_remove_all(ledger->unstamped);
}

/* A later account with the same name and uid must not pass for the one that was seen. */
static void row_deletions_note(struct ledger *ledger, const struct accounts *now)
{
	GHashTableIter claims;
	void *value;

	g_hash_table_iter_init(&claims, ledger->claims);
	while (g_hash_table_iter_next(&claims, NULL, &value)) {
		struct claim *claim = value;
		const struct part *account = parts_with(claim->parts, IS_ACCOUNT);

		if (account && !accounts_find(now, account->name)) {
			g_array_remove_index(claim->parts,
					     (guint)(account - PART_AT(claim->parts, 0)));
			g_hash_table_remove(ledger->credited, claim->agent);
			g_hash_table_add(ledger->unsaved, claim);
		}
	}
}

static bool accounts_restamp(struct ledger *ledger)
{
	const struct pattern *user = scope_pattern(ledger->scope, IS_ACCOUNT);
	g_autoptr(Accounts) now = NULL;

	ledger->accounts_written = false;
	if (!accounts_refresh(&now, NULL))
		return false;
	row_deletions_note(ledger, now);
	for (guint i = 0; i < now->all->len; i++) {
		const struct account *account = now->all->pdata[i];
		const struct account *was = accounts_find(ledger->accounts, account->name);
		g_autofree char *id = was && was->uid == account->uid
					      ? NULL
					      : scope_match(ledger->scope, user, account->name);
		struct part part = { .kind = user->kind,
				     .name = (char *)account->name,
				     .id.account.uid = account->uid };

		if (!id)
			continue;
		struct claim *claim = claim_touch(ledger, id);
		claim_date(ledger, claim);
		claim_put(ledger, claim, &part);
		g_ptr_array_add(ledger->newcomers, claim);
	}
	accounts_free(ledger->accounts);
	ledger->accounts = g_steal_pointer(&now);
	return true;
}

bool ledger_stamp(struct ledger *ledger, bool reread_accounts)
{
	/* Accounts first, so that one that has gone no longer counts as a part. */
	if (ledger->accounts && (ledger->accounts_written || reread_accounts) &&
	    !accounts_restamp(ledger))
		return false;
	parts_restamp(ledger);
	return !ledger->unreadable;
}

/* A userdel and a useradd within one round leave passwd as it was. */
static void account_doubt(G_GNUC_UNUSED void *id, void *value, void *data)
{
	struct ledger *ledger = data;
	struct claim *claim = value;

	if (claim->by_run && !claim->account_in_doubt && parts_with(claim->parts, IS_ACCOUNT) &&
	    (ledger->writers.run || !has_files(claim))) {
		claim->account_in_doubt = true;
		g_hash_table_add(ledger->unsaved, claim);
	}
}

/* An event does not say which row was written, so this can void a proof but never make one. */
void ledger_attribute_accounts(struct ledger *ledger)
{
	struct account_writers *writers = &ledger->writers;

	for (guint i = 0; i < ledger->newcomers->len; i++) {
		struct claim *claim = ledger->newcomers->pdata[i];

		claim->by_other |= writers->other && !writers->run;
		claim->account_in_doubt |= writers->other == writers->run;
		if (writers->run && !writers->other) {
			makers_merge(claim->makers, writers->makers);
			maker_note(ledger, claim, writers->latest);
			g_hash_table_add(ledger->credited, g_strdup(claim->agent));
		}
	}
	g_ptr_array_set_size(ledger->newcomers, 0);
	if (writers->other)
		g_hash_table_foreach(ledger->claims, account_doubt, ledger);
	if (!ledger->accounts_written) {
		writers->run = writers->other = false;
		g_array_set_size(writers->makers, 0);
	}
}

bool ledger_needs_round(const struct ledger *ledger)
{
	return g_hash_table_size(ledger->unstamped) > 0 || ledger->accounts_written;
}

bool ledger_needs_saving(const struct ledger *ledger)
{
	return g_hash_table_size(ledger->unsaved) > 0;
}

static void claim_save(void *key, void *value, void *store)
{
	struct claim *claim = value;

	(void)key;
	for (guint i = claim->makers->len; i-- > 0;)
		if (!process_may_run(&g_array_index(claim->makers, struct process, i)))
			g_array_remove_index_fast(claim->makers, i);
	claims_save(store, claim);
}

/* A write to passwd names no id, so it is weighed against each claim that has an account. */
static gboolean claim_is_idle(G_GNUC_UNUSED void *id, void *claim, void *pending_claims)
{
	return !parts_with(((struct claim *)claim)->parts, IS_ACCOUNT) &&
	       !g_hash_table_contains(pending_claims, claim);
}

static void pending_claim_add(G_GNUC_UNUSED void *path, void *pending, void *claims)
{
	g_hash_table_add(claims, ((struct pending *)pending)->claim);
}

bool ledger_commit(struct ledger *ledger, GError **error)
{
	g_autoptr(GHashTable) pending_claims = g_hash_table_new(NULL, NULL);

	g_hash_table_foreach(ledger->unsaved, claim_save, ledger->store);
	if (!store_commit(ledger->store, error))
		return false;
	g_hash_table_remove_all(ledger->unsaved);
	g_hash_table_foreach(ledger->unstamped, pending_claim_add, pending_claims);
	g_hash_table_foreach_remove(ledger->claims, claim_is_idle, pending_claims);
	return true;
}
