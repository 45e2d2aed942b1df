#include "snapshot/host/process_table.h"

#include "policy/base/clock.h"
#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "snapshot/host/place.h"
#include "snapshot/host/saved_rows.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define OLDER_MARGIN_MS SECOND_MS
#define CHASE_ROUNDS 64
#define CHASE_LONGEST_GAP 4096
#define NOBODY ((uid_t)-1)

/* The uids through which a process can belong to an agent. */
enum { TIE_REAL, TIE_EFFECTIVE, TIE_SAVED, TIE_NAMESPACE, TIES };

struct entry {
	guint64 proc_inode; /* /proc/PID has a new one when the pid is given out again */
	uid_t ties[TIES];
	bool shares_root;   /* false too if its root cannot be seen, as a zombie's cannot */
	bool foreign_users; /* it is in another user namespace */
	guint64 container;  /* the inode of the outermost such namespace, or 0 */
	int unreadable;	    /* the errno that hid its namespaces, or 0 */
};

struct process_table {
	GHashTable *entries; /* pid to struct entry */
	GHashTable *by_uid;  /* uid to the set of pids that have had it as a tie */
	GHashTable *guests;  /* the set of pids that have been in another user namespace */
	struct statx users, pids, mounts, root;
};

struct visit {
	struct process_table *process_table;
	const struct process_table_subject *subject;
	process_table_visitor visitor;
	void *data;
	GArray *elders; /* struct process: those with its uid that are older than it */
	GError **error;
};

struct process_table *process_table_new(void)
{
	struct process_table *process_table = g_new0(struct process_table, 1);

	process_table->entries = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	process_table->by_uid =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
	process_table->guests = g_hash_table_new(NULL, NULL);
	place_stat_target(AT_FDCWD, "/proc/self/ns/user", &process_table->users);
	place_stat_target(AT_FDCWD, "/proc/self/ns/pid", &process_table->pids);
	place_stat_target(AT_FDCWD, "/proc/self/ns/mnt", &process_table->mounts);
	place_stat_target(AT_FDCWD, "/", &process_table->root);
	return process_table;
}

void process_table_forget(struct process_table *process_table)
{
	g_hash_table_remove_all(process_table->entries);
	g_hash_table_remove_all(process_table->by_uid);
	g_hash_table_remove_all(process_table->guests);
}

void process_table_free(struct process_table *process_table)
{
	g_hash_table_unref(process_table->guests);
	g_hash_table_unref(process_table->by_uid);
	g_hash_table_unref(process_table->entries);
	g_free(process_table);
}

/* Takes a namespace, and gives its ancestor just below `ours`, or -1 if it is not below. */
static int namespace_top(int fd, const struct statx *ours)
{
	while (fd >= 0) {
		int parent_fd = ioctl(fd, NS_GET_PARENT);
		struct statx parent;

		if (parent_fd >= 0 && place_stat(parent_fd, "", &parent) &&
		    place_is_same(&parent, ours)) {
			close(parent_fd);
			break;
		}
		close(fd);
		fd = parent_fd;
	}
	return fd;
}

/* Takes a user namespace. Only the outermost counts: a uid inside a container proves nothing. */
static uid_t namespace_owner(const struct process_table *process_table, int users_fd,
			     guint64 *inode)
{
	AUTO_FD int top_fd = namespace_top(users_fd, &process_table->users);
	uid_t owner = NOBODY;
	struct statx status;

	if (inode && top_fd >= 0 && place_stat(top_fd, "", &status))
		*inode = status.stx_ino;
	return top_fd >= 0 && ioctl(top_fd, NS_GET_OWNER_UID, &owner) == 0 ? owner : NOBODY;
}

static enum answer differs(int proc_fd, const char *link, const struct statx *ours)
{
	struct statx theirs;

	if (!place_stat_target(proc_fd, link, &theirs))
		return ANSWER_UNKNOWN;
	return place_is_same(&theirs, ours) ? ANSWER_NO : ANSWER_YES;
}

/* False if it is a thread of another process. */
static bool entry_read(const struct process_table *process_table, pid_t pid, int proc_fd,
		       const GString *status, struct entry *entry)
{
	const char *group = strstr(status->str, "\nTgid:");
	char *uids = strstr(status->str, "\nUid:");

	if (!group || !uids || g_ascii_strtoll(group + strlen("\nTgid:"), NULL, 10) != pid)
		return false;
	uids += strlen("\nUid:");
	for (int tie = TIE_REAL; tie <= TIE_SAVED; tie++)
		entry->ties[tie] = (uid_t)g_ascii_strtoull(uids, &uids, 10);

	entry->shares_root = differs(proc_fd, "root", &process_table->root) == ANSWER_NO;

	enum answer foreign = differs(proc_fd, "ns/user", &process_table->users);
	entry->unreadable = foreign == ANSWER_UNKNOWN ? errno : 0;
	entry->foreign_users = foreign == ANSWER_YES;
	entry->ties[TIE_NAMESPACE] =
		entry->foreign_users
			? namespace_owner(process_table,
					  openat(proc_fd, "ns/user", O_RDONLY | O_CLOEXEC),
					  &entry->container)
			: NOBODY;
	return true;
}

static void entry_keep(struct process_table *process_table, pid_t pid, const struct entry *entry)
{
	g_hash_table_insert(process_table->entries, GINT_TO_POINTER(pid),
			    g_memdup2(entry, sizeof *entry));
	if (entry->foreign_users)
		g_hash_table_add(process_table->guests, GINT_TO_POINTER(pid));
	for (int tie = 0; tie < TIES; tie++) {
		GHashTable *pids = g_hash_table_lookup(process_table->by_uid,
						       GUINT_TO_POINTER(entry->ties[tie]));

		if (!pids) {
			pids = g_hash_table_new(NULL, NULL);
			g_hash_table_insert(process_table->by_uid,
					    GUINT_TO_POINTER(entry->ties[tie]), pids);
		}
		g_hash_table_add(pids, GINT_TO_POINTER(pid));
	}
}

static bool is_in_strange_container(const struct visit *visit, int proc_fd,
				    const struct entry *entry)
{
	const struct process_table *process_table = visit->process_table;

	if (differs(proc_fd, "ns/pid", &process_table->pids) == ANSWER_YES) {
		AUTO_FD int top_fd = namespace_top(openat(proc_fd, "ns/pid", O_RDONLY | O_CLOEXEC),
						   &process_table->pids);

		return top_fd < 0 || namespace_owner(process_table, ioctl(top_fd, NS_GET_USERNS),
						     NULL) != visit->subject->uid;
	}
	if (entry->foreign_users)
		return entry->ties[TIE_NAMESPACE] != visit->subject->uid;
	/* A service's private /tmp, or a chroot, changes only one of the two. */
	return differs(proc_fd, "ns/mnt", &process_table->mounts) == ANSWER_YES &&
	       differs(proc_fd, "root", &process_table->root) == ANSWER_YES;
}

/* The links of a process whose first thread has exited are found under any other thread. */
static int live_thread_open(int proc_fd)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/task", proc_fd);
	struct statx root;

	if (place_stat_target(proc_fd, "root", &root))
		return fcntl(proc_fd, F_DUPFD_CLOEXEC, 0);

	g_autoptr(DIR) threads = opendir(path);
	for (const struct dirent *thread; threads && (thread = readdir(threads));) {
		int fd = thread->d_name[0] == '.'
				 ? -1
				 : openat(dirfd(threads), thread->d_name, O_RDONLY | O_CLOEXEC);

		if (fd >= 0 && place_stat_target(fd, "root", &root))
			return fd;
		descriptor_close(&fd);
	}
	return -1;
}

static bool is_elder(const struct visit *visit, const struct process *process)
{
	return process->start_ms < visit->subject->born_ms - OLDER_MARGIN_MS;
}

static bool shares_jail(const struct process_table *process_table, int proc_fd, pid_t other)
{
	AUTO_FD int other_fd = process_open(other);
	struct statx jail;

	return other_fd >= 0 && place_stat_target(other_fd, "root", &jail) &&
	       !place_is_same(&jail, &process_table->root) &&
	       differs(proc_fd, "root", &jail) == ANSWER_NO;
}

/* The uid's earlier holder may have left a service that still starts young workers. */
static bool is_elders_kin(const struct visit *visit, int proc_fd, const struct entry *entry,
			  pid_t pid)
{
	g_autoptr(GArray) line = visit->elders->len ? process_ancestry(pid) : NULL;

	for (guint i = 0; i < visit->elders->len; i++) {
		const struct process *elder = &g_array_index(visit->elders, struct process, i);
		const struct entry *its = g_hash_table_lookup(visit->process_table->entries,
							      GINT_TO_POINTER(elder->pid));

		if (process_is_among(elder, line) ||
		    shares_jail(visit->process_table, proc_fd, elder->pid) ||
		    (its && its->container && its->container == entry->container))
			return true;
	}
	return false;
}

static enum standing standing_find(const struct visit *visit, int proc_fd,
				   const struct entry *entry, const struct process *process)
{
	AUTO_FD int thread_fd = live_thread_open(proc_fd);

	/* It has let go of its root directory: it is exiting. */
	if (thread_fd < 0)
		return STANDING_UNRELATED;

	bool strange = is_elder(visit, process) ||
		       is_elders_kin(visit, thread_fd, entry, process->pid) ||
		       is_in_strange_container(visit, thread_fd, entry);
	/* Asked last, since every link above reads as "no different" once it is exiting. */
	enum answer jailed = differs(thread_fd, "root", &visit->process_table->root);
	if (jailed == ANSWER_UNKNOWN)
		return STANDING_UNRELATED;
	if (!strange)
		return STANDING_AGENTS;
	return jailed == ANSWER_NO ? STANDING_BLOCKING_STRANGER : STANDING_STRANGER;
}

static void related_visit(const struct visit *visit, int proc_fd, const struct entry *entry,
			  pid_t pid)
{
	struct process process;
	enum answer runs = process_read_at(proc_fd, &process);

	if (runs == ANSWER_NO)
		return;
	if (runs == ANSWER_UNKNOWN || entry->unreadable == EACCES || entry->unreadable == EPERM) {
		if (!*visit->error)
			fault(visit->error,
			      "cannot examine process %d; that needs root with CAP_SYS_PTRACE",
			      pid);
		return;
	}

	enum standing standing = standing_find(visit, proc_fd, entry, &process);
	if (standing != STANDING_UNRELATED)
		visit->visitor(&process, standing, proc_fd, visit->data);
}

/* `visits` gives a uid its struct visit. NULL unless this is the first tie with that uid. */
static const struct visit *visit_at(GHashTable *visits, const struct entry *entry, int tie)
{
	for (int earlier = 0; earlier < tie; earlier++)
		if (entry->ties[earlier] == entry->ties[tie])
			return NULL;
	return visits ? g_hash_table_lookup(visits, GUINT_TO_POINTER(entry->ties[tie])) : NULL;
}

static bool process_examine(struct process_table *process_table, GHashTable *visits, pid_t pid,
			    GError **error)
{
	AUTO_FD int proc_fd = process_open(pid);
	g_autoptr(GString) status =
		proc_fd < 0 ? NULL
			    : descriptor_read_at(proc_fd, "status", PROCESS_STATUS_LIMIT_BYTES);
	struct entry entry = { 0 };
	struct stat directory;

	if (!status && errno != ENOENT && errno != ESRCH)
		return fault_errno(error, "cannot examine process %d", pid);
	if (!status || fstat(proc_fd, &directory) < 0 ||
	    !entry_read(process_table, pid, proc_fd, status, &entry))
		return true;
	entry.proc_inode = directory.st_ino;
	entry_keep(process_table, pid, &entry);
	for (int tie = 0; tie < TIES; tie++)
		if (visit_at(visits, &entry, tie))
			related_visit(visit_at(visits, &entry, tie), proc_fd, &entry, pid);
	return true;
}

/* /proc/PID belongs to the effective uid, so one stat() shows a new process or a new uid. */
static bool is_known_unrelated(const struct process_table *process_table, GHashTable *visits,
			       int root_fd, pid_t pid)
{
	const struct entry *entry =
		g_hash_table_lookup(process_table->entries, GINT_TO_POINTER(pid));
	struct stat directory;
	char name[16];

	if (!entry)
		return false;
	for (int tie = 0; tie < TIES; tie++)
		if (visit_at(visits, entry, tie))
			return false;
	g_snprintf(name, sizeof name, "%d", pid);
	return fstatat(root_fd, name, &directory, 0) == 0 &&
	       directory.st_ino == entry->proc_inode &&
	       directory.st_uid == entry->ties[TIE_EFFECTIVE];
}

static pid_t newest_pid(void)
{
	g_autoptr(GString) load = descriptor_read_at(AT_FDCWD, "/proc/loadavg", 256);
	const char *last = load ? strrchr(load->str, ' ') : NULL;

	return last ? (pid_t)g_ascii_strtoll(last, NULL, 10) : 0;
}

/*
 * A process that forks and exits in a loop is gone before a listing reaches it. Its child has a
 * newer pid, so following the kernel's counter until it stands still catches up with it.
 */
static bool newcomers_examine(struct process_table *process_table, GHashTable *visits, pid_t seen,
			      GError **error)
{
	for (int round = 0; round < CHASE_ROUNDS; round++) {
		pid_t newest = newest_pid();

		if (newest == seen)
			break;
		pid_t gap = newest > seen ? MIN(newest - seen, CHASE_LONGEST_GAP) : 1;
		for (pid_t pid = newest; pid > newest - gap; pid--)
			if (!process_examine(process_table, visits, pid, error))
				return false;
		seen = newest;
	}
	return true;
}

static bool all_examine(struct process_table *process_table, GHashTable *visits, GError **error)
{
	pid_t seen = newest_pid();
	AUTO_FD int root_fd = open("/proc", O_PATH | O_CLOEXEC);
	g_autoptr(GArray) pids = process_list(error);

	for (guint i = 0; pids && i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);

		if (!is_known_unrelated(process_table, visits, root_fd, pid) &&
		    !process_examine(process_table, visits, pid, error))
			return false;
	}
	return pids && newcomers_examine(process_table, visits, seen, error);
}

bool process_table_load(struct process_table *process_table, GError **error)
{
	if (g_hash_table_size(process_table->entries) > 0 ||
	    all_examine(process_table, NULL, error))
		return true;
	/* Half a table would pass for a whole one at the next call. */
	process_table_forget(process_table);
	return false;
}

/* The pids that were related to the uid when they were last examined. */
static GList *related_pids(const struct visit *visit)
{
	GHashTable *pids = g_hash_table_lookup(visit->process_table->by_uid,
					       GUINT_TO_POINTER(visit->subject->uid));

	return pids ? g_hash_table_get_keys(pids) : NULL;
}

/* The elders must be known before any other process is judged. */
static bool elders_find(const struct visit *visit, GError **error)
{
	if (!process_table_load(visit->process_table, error))
		return false;

	g_autoptr(GList) pids = related_pids(visit);
	for (const GList *pid = pids; pid; pid = pid->next) {
		struct process process;

		if (process_read(GPOINTER_TO_INT(pid->data), &process) == ANSWER_YES &&
		    is_elder(visit, &process))
			g_array_append_val(visit->elders, process);
	}
	return true;
}

static void visit_free(void *data)
{
	g_array_unref(((struct visit *)data)->elders);
	g_free(data);
}

static GHashTable *visits_new(struct process_table *process_table,
			      struct process_table_question *questions, guint count,
			      process_table_visitor visitor, GError **error)
{
	g_autoptr(GHashTable) visits = g_hash_table_new_full(NULL, NULL, NULL, visit_free);

	for (struct process_table_question *question = questions; question < questions + count;
	     question++) {
		const struct visit visit = { process_table,
					     &question->subject,
					     visitor,
					     question->data,
					     g_array_new(false, false, sizeof(struct process)),
					     &question->error };

		g_hash_table_insert(visits, GUINT_TO_POINTER(question->subject.uid),
				    g_memdup2(&visit, sizeof visit));
		if (!elders_find(&visit, error))
			return NULL;
	}
	return g_steal_pointer(&visits);
}

bool process_table_visit(struct process_table *process_table,
			 struct process_table_question *questions, guint count,
			 process_table_visitor visitor, GError **error)
{
	g_autoptr(GHashTable) visits = visits_new(process_table, questions, count, visitor, error);

	return visits && all_examine(process_table, visits, error);
}

bool process_table_recall(struct process_table *process_table,
			  const struct process_table_subject *subject,
			  process_table_visitor visitor, void *data, GError **error)
{
	struct process_table_question question = { *subject, data, NULL };
	g_autoptr(GHashTable) visits = visits_new(process_table, &question, 1, visitor, error);
	g_autoptr(GList) pids =
		visits ? related_pids(g_hash_table_lookup(visits, GUINT_TO_POINTER(subject->uid)))
		       : NULL;
	bool examined = visits;

	for (const GList *pid = pids; pid && examined && !question.error; pid = pid->next)
		examined =
			process_examine(process_table, visits, GPOINTER_TO_INT(pid->data), error);
	if (question.error)
		g_propagate_error(error, question.error);
	return examined && !question.error;
}

static void own_count(G_GNUC_UNUSED const struct process *process, enum standing standing,
		      G_GNUC_UNUSED int proc_fd, void *data)
{
	*(int *)data += standing == STANDING_AGENTS;
}

int process_table_count(struct process_table *process_table, uid_t uid)
{
	const struct process_table_subject since_boot = { uid, 0 };
	int count = 0;

	return process_table_recall(process_table, &since_boot, own_count, &count, NULL) ? count
											 : -1;
}

/* One of the set that shares our root directory, and has a uid in the range. 0 if none does. */
static pid_t user_find(const struct process_table *process_table, GHashTable *pids,
		       const struct uid_range *range)
{
	g_autoptr(GList) all = pids ? g_hash_table_get_keys(pids) : NULL;

	for (const GList *pid = all; pid; pid = pid->next) {
		const struct entry *entry = g_hash_table_lookup(process_table->entries, pid->data);

		for (int tie = TIE_REAL; entry->shares_root && tie <= TIE_SAVED; tie++)
			if (entry->ties[tie] >= range->start &&
			    entry->ties[tie] - range->start < range->count)
				return GPOINTER_TO_INT(pid->data);
	}
	return 0;
}

pid_t process_table_find_user(const struct process_table *process_table, uid_t uid,
			      const GArray *subuids)
{
	pid_t pid = user_find(process_table,
			      g_hash_table_lookup(process_table->by_uid, GUINT_TO_POINTER(uid)),
			      &(struct uid_range){ uid, 1 });

	for (guint i = 0; !pid && i < subuids->len; i++)
		pid = user_find(process_table, process_table->guests,
				&g_array_index(subuids, struct uid_range, i));
	return pid;
}
