#include "sweep/plan/busy.h"

#include "snapshot/host/saved_rows.h"
#include "sweep/plan/age.h"

typedef struct company {
	GHashTable *own_pids;
	struct process blocker;
} Company;

static void company_clear(struct company *company)
{
	g_clear_pointer(&company->own_pids, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Company, company_clear)

static void process_count(const struct process *process, enum standing standing, int proc_fd,
			  void *data)
{
	struct company *company = data;

	(void)proc_fd;
	if (standing == STANDING_AGENTS)
		g_hash_table_add(company->own_pids, GINT_TO_POINTER(process->pid));
	else if (standing == STANDING_BLOCKING_STRANGER)
		company->blocker = *process;
}

static bool company_find(struct busy *busy, const struct request *request,
			 const struct candidate *candidate, struct company *company, GError **error)
{
	gint64 uid = parts_uid(candidate->agent->parts);
	const struct process_table_subject subject = {
		(uid_t)uid, age_born_ms(request, candidate) - store_boot_ms(request->store)
	};

	company->own_pids = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < candidate->agent->parts->len; i++) {
		const struct part *part = PART_AT(candidate->agent->parts, i);

		if (kind_is(part->kind, IS_PROCESS))
			g_hash_table_add(company->own_pids,
					 GINT_TO_POINTER(g_ascii_strtoll(part->name, NULL, 10)));
	}
	return uid < 0 ||
	       process_table_recall(busy->process_table, &subject, process_count, company, error);
}

void busy_look_again(struct busy *busy)
{
	host_view_expire(busy->host_view);
	/* An empty process table scans again when it is asked, and so reports the trouble. */
	if (!process_table_visit(busy->process_table, NULL, 0, NULL, NULL))
		process_table_forget(busy->process_table);
}

enum answer busy_stranger(struct busy *busy, const struct request *request,
			  struct candidate *candidate, char **why)
{
	g_auto(Company) company = { 0 };
	g_autoptr(GError) error = NULL;

	if (!company_find(busy, request, candidate, &company, &error))
		return fact_unreadable(error, why);
	if (!company.blocker.pid)
		return ANSWER_NO;
	*why = g_strdup_printf("process %d (%s) has its uid, but is older than it or in somebody "
			       "else's container",
			       company.blocker.pid, company.blocker.name);
	return ANSWER_YES;
}

enum answer busy_in_use(struct busy *busy, const struct request *request,
			struct candidate *candidate, char **why)
{
	g_auto(Company) company = { 0 };
	g_autoptr(GError) error = NULL;
	g_autoptr(GPtrArray) paths =
		inventory_paths(candidate->agent->parts, candidate->agent->extras, &error);
	enum answer used = ANSWER_NO;

	if (candidate->later)
		host_view_expire_usage(busy->host_view);

	const struct usage *usage = paths ? host_view_usage(busy->host_view, &error) : NULL;
	if (!usage || !company_find(busy, request, candidate, &company, &error))
		return fact_unreadable(error, why);
	for (guint i = 0; i < paths->len && used == ANSWER_NO; i++) {
		const struct usage_question question = { .real = paths->pdata[i],
							 .insiders = company.own_pids,
							 .insider_uid = (uid_t)parts_uid(
								 candidate->agent->parts),
							 .deadline_ms = request->deadline_ms,
							 .companions = paths };

		used = usage_find(usage, &question, why);
	}
	return used;
}

/* 1 if a process, such as a rootless container's, has one of its subordinate uids; 0; or -1. */
static int subordinates_count(struct host_view *host_view, const struct agent *agent)
{
	struct process_table *processes = host_view_processes(host_view);
	const struct account_files *files = host_view_account_files(host_view, NULL);
	g_autofree char *saved =
		files && process_table_load(processes, NULL) ? rows_save(files, agent->user) : NULL;
	g_autoptr(GArray) subuids = saved ? rows_subuids(files, saved) : NULL;

	return saved ? process_table_find_user(processes, (uid_t)parts_uid(agent->parts),
					       subuids) != 0
		     : -1;
}

static int newcomers_count(struct process_table *process_table,
			   const struct process_table_subject *subject)
{
	g_auto(Company) company = { .own_pids = g_hash_table_new(NULL, NULL) };

	return process_table_recall(process_table, subject, process_count, &company, NULL)
		       ? (int)g_hash_table_size(company.own_pids)
		       : -1;
}

enum answer busy_has_process(struct busy *busy, struct host_view *host_view,
			     const struct store *store, const struct agent *agent,
			     const struct removal *since, char **why)
{
	gint64 uid = parts_uid(agent->parts);
	int count = uid < 0 ? parts_with(agent->parts, IS_PROCESS) != NULL
		    : since ? newcomers_count(busy->process_table,
					      &(struct process_table_subject){
						      (uid_t)uid,
						      since->changed_ms - store_boot_ms(store) })
			    : process_table_count(busy->process_table, (uid_t)uid);

	if (count == 0 && uid >= 0 && !since)
		count = subordinates_count(host_view, agent);
	if (count == 0)
		return ANSWER_NO;
	*why = g_strdup(count < 0 ? "its processes cannot be examined" : "it has processes");
	return count < 0 ? ANSWER_UNKNOWN : ANSWER_YES;
}
