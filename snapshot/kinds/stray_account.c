/* Accounts outside the scope. One has the parts of an agent, so the same removers take it. */
#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "snapshot/host/place.h"
#include "snapshot/host/process_table.h"
#include "snapshot/host/stamp.h"
#include "snapshot/kinds/stray.h"

static STRAY_LIST(names_list)
{
	const GPtrArray *all = stray_view->host_view->accounts->all;

	for (guint i = 0; i < all->len; i++)
		g_ptr_array_add(keys, g_strdup(((struct account *)all->pdata[i])->name));
	return true;
}

/* The home field may name any directory, such as /. Only one that the account owns is its part. */
static bool home_observe(const struct account *account, GArray *parts, GError **error)
{
	g_autofree char *path = g_canonicalize_filename(account->home, "/"), *real = NULL;

	if (g_str_equal(path, "/") || !place_resolve_parent(path, &real, error))
		return !*error;

	AUTO_FD int parent_fd = real ? place_open_parent(real) : -1;
	struct part home = { .kind = kind_with(IS_HOME), .name = real };
	enum answer exists =
		parent_fd < 0 ? ANSWER_NO : part_stamp_beneath(&home, parent_fd, place_name(real));
	if (exists == ANSWER_YES && home.is_directory && home.owner == account->uid)
		parts_put(parts, &home);
	return exists != ANSWER_UNKNOWN || fault_errno(error, "cannot examine %s", real);
}

static STRAY_OBSERVE(stray_account_observe)
{
	const struct account *account = accounts_find(stray_view->host_view->accounts, stray->key);
	const struct subject subject = { .user = stray->key };

	stray->agent->user = g_strdup(stray->key);
	if (!account || host_view_name_is_agents(stray_view->host_view, stray->key))
		return true;
	return observe(stray_view->host_view, kind_with(IS_ACCOUNT), &subject, stray->agent->parts,
		       error) &&
	       home_observe(account, stray->agent->parts, error);
}

static STRAY_FACT(has_anothers_home)
{
	const struct part *home = parts_with(stray->agent->parts, IS_HOME);

	if (!home || (part_born_ns(home) && !stray_date_is_old(stray_view, part_born_ns(home))))
		return home ? stray_path_holds_anothers(stray_view, home->name, why) : ANSWER_NO;
	*why = g_strdup_printf("its home %s %s older than the run, and the uid's next owner would "
			       "get it",
			       home->name, part_born_ns(home) ? "is" : "has no date and may be");
	return ANSWER_YES;
}

struct search {
	const struct stray_view *stray_view;
	char **why;
};

static void process_weigh(const struct process *process, G_GNUC_UNUSED enum standing standing,
			  G_GNUC_UNUSED int proc_fd, void *data)
{
	const struct search *search = data;

	if (!*search->why &&
	    !g_hash_table_contains(search->stray_view->own_pids, GINT_TO_POINTER(process->pid)))
		*search->why =
			g_strdup_printf("process %d (%s) runs as it", process->pid, process->name);
}

/* The run's own processes end with it, as an agent's do. */
static STRAY_FACT(account_is_in_use)
{
	const struct part *home = parts_with(stray->agent->parts, IS_HOME);
	const struct process_table_subject subject = { (uid_t)parts_uid(stray->agent->parts),
						       stray_view->since_boot_ms };
	g_autoptr(GError) error = NULL;

	if (!process_table_recall(host_view_processes(stray_view->host_view), &subject,
				  process_weigh, &(struct search){ stray_view, why }, &error) &&
	    !*why) {
		*why = g_strdup(error->message);
		return ANSWER_UNKNOWN;
	}
	if (*why || !home)
		return *why ? ANSWER_YES : ANSWER_NO;

	GHashTable *insiders = stray_view->insiders;
	stray_view->insiders = stray_view->own_pids;
	enum answer used = stray_path_in_use(stray_view, home->name, false, why);
	stray_view->insiders = insiders;
	return used;
}

const struct lister account_lister = { .list = names_list,
				       .observe = stray_account_observe,
				       .is_guarded = has_anothers_home,
				       .is_in_use = account_is_in_use,
				       .kept_in = ACCOUNTS_PATH };
