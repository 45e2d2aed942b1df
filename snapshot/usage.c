#include "snapshot/usage.h"

#include "policy/clock.h"
#include "policy/descriptor.h"
#include "snapshot/mounts.h"
#include "snapshot/place.h"
#include "snapshot/process.h"
#include "snapshot/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <unistd.h>

#define TABLE_LIMIT_BYTES ((size_t)64 << 20)
/* In place of a device, this makes a key of a mount's id. */
#define WHOLE_MOUNT G_MAXUINT64
/* In place of an inode, this stands for any on the device. */
#define WHOLE_DEVICE G_MAXUINT64

struct file_key {
	guint64 device;
	guint64 inode;
};

struct usage {
	GHashTable *users;	/* struct file_key to an array of pids */
	GHashTable *namespaces; /* mount namespaces whose bind mounts are noted */
	GHashTable *own_mounts; /* the targets in this process's table */
	GArray *mounts;
	gint64 taken_ms;
};

static guint key_hash(const void *data)
{
	const struct file_key *key = data;

	return (guint)(key->inode * 31 + key->device);
}

static gboolean key_equal(const void *one, const void *other)
{
	return memcmp(one, other, sizeof(struct file_key)) == 0;
}

static struct file_key key_of(const struct statx *status)
{
	return (struct file_key){ makedev(status->stx_dev_major, status->stx_dev_minor),
				  status->stx_ino };
}

static void key_note(struct usage *usage, struct file_key key, pid_t pid)
{
	GPtrArray *pids = g_hash_table_lookup(usage->users, &key);

	if (!pids) {
		pids = g_ptr_array_new();
		g_hash_table_insert(usage->users, g_memdup2(&key, sizeof key), pids);
	}
	if (pids->len == 0 || pids->pdata[pids->len - 1] != GINT_TO_POINTER(pid))
		g_ptr_array_add(pids, GINT_TO_POINTER(pid));
}

static void link_note(struct usage *usage, int dir_fd, const char *link, pid_t pid)
{
	struct statx status;

	if (!place_stat_target(dir_fd, link, &status))
		return;
	key_note(usage, key_of(&status), pid);
	key_note(usage, (struct file_key){ WHOLE_MOUNT, status.stx_mnt_id }, pid);
	key_note(usage, (struct file_key){ key_of(&status).device, WHOLE_DEVICE }, pid);
}

static void descriptors_note(struct usage *usage, pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/fd", pid);
	g_autoptr(DIR) directory = opendir(path);

	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		if (entry->d_name[0] != '.')
			link_note(usage, dirfd(directory), entry->d_name, pid);
}

/* Lines of /proc/locks have "PID MAJOR:MINOR:INODE", those of maps "OFFSET MAJOR:MINOR INODE". */
static void table_note(struct usage *usage, int dir_fd, const char *name, pid_t owner)
{
	g_autoptr(GString) table = descriptor_read_at(dir_fd, name, TABLE_LIMIT_BYTES);

	for (char *rest = table ? table->str : NULL, *line; (line = strsep(&rest, "\n"));) {
		char *colon = strchr(line + (owner ? 0 : strcspn(line, " ")), ':');
		char *device = colon ? memrchr(line, ' ', (size_t)(colon - line)) : NULL;
		const char *before = device ? memrchr(line, ' ', (size_t)(device - line)) : NULL;

		if (!before)
			continue;
		pid_t pid = owner ? owner : (pid_t)g_ascii_strtoll(before, NULL, 10);
		unsigned major = (unsigned)g_ascii_strtoull(device, NULL, 16);
		unsigned minor = (unsigned)g_ascii_strtoull(colon + 1, &colon, 16);
		guint64 inode = *colon ? g_ascii_strtoull(colon + 1, NULL, 10) : 0;
		if (inode && pid != getpid())
			key_note(usage, (struct file_key){ makedev(major, minor), inode }, pid);
	}
}

/* The source of a bind mount can be removed with no EBUSY, and from here the mount is unseen. */
static void binds_note(struct usage *usage, int proc_fd, pid_t pid)
{
	struct statx space;

	link_note(usage, proc_fd, "root/tmp", pid);
	if (!place_stat_target(proc_fd, "ns/mnt", &space) ||
	    !g_hash_table_add(usage->namespaces, GSIZE_TO_POINTER(space.stx_ino)))
		return;

	g_autoptr(GArray) mounts = mounts_read(pid, NULL);
	for (guint i = 0; mounts && i < mounts->len; i++) {
		const struct mount_point *point = MOUNT_AT(mounts, i);
		g_autofree char *link = g_strconcat("root", point->target, NULL);

		/* The host's own mounts show in every service's namespace, used or not. */
		if (point->is_bind && !g_hash_table_contains(usage->own_mounts, point->target))
			link_note(usage, proc_fd, link, pid);
	}
}

static void process_note(struct usage *usage, pid_t pid)
{
	AUTO_FD int proc_fd = process_open(pid);

	if (proc_fd < 0 || pid == getpid())
		return;
	link_note(usage, proc_fd, "cwd", pid);
	link_note(usage, proc_fd, "root", pid);
	link_note(usage, proc_fd, "exe", pid);
	descriptors_note(usage, pid);
	table_note(usage, proc_fd, "maps", pid);
	binds_note(usage, proc_fd, pid);
}

struct usage *usage_survey(GError **error)
{
	gint64 taken_ms = clock_boot_ms();
	g_autoptr(GArray) pids = process_list(error);
	g_autoptr(GArray) mounts = pids ? mounts_read(getpid(), error) : NULL;

	if (!mounts)
		return NULL;

	struct usage *usage = g_new0(struct usage, 1);
	usage->taken_ms = taken_ms;
	usage->mounts = g_array_ref(mounts);
	usage->users = g_hash_table_new_full(key_hash, key_equal, g_free,
					     (GDestroyNotify)g_ptr_array_unref);
	usage->namespaces = g_hash_table_new(NULL, NULL);
	usage->own_mounts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (guint i = 0; i < mounts->len; i++)
		g_hash_table_add(usage->own_mounts, g_strdup(MOUNT_AT(mounts, i)->target));
	for (guint i = 0; i < pids->len; i++)
		process_note(usage, g_array_index(pids, pid_t, i));
	/* Anyone may read this, so it shows the locks of other users' processes too. */
	table_note(usage, AT_FDCWD, "/proc/locks", 0);
	return usage;
}

void usage_free(struct usage *usage)
{
	g_hash_table_unref(usage->users);
	g_hash_table_unref(usage->namespaces);
	g_hash_table_unref(usage->own_mounts);
	g_array_unref(usage->mounts);
	g_free(usage);
}

gint64 usage_taken_ms(const struct usage *usage)
{
	return usage->taken_ms;
}

struct search {
	const struct usage *usage;
	const struct usage_question *question;
	enum answer found;
	char *why;
};

static bool outsider_find(struct search *search, struct file_key key)
{
	const GPtrArray *pids = g_hash_table_lookup(search->usage->users, &key);
	GHashTable *insiders = search->question->insiders;

	for (guint i = 0; pids && i < pids->len; i++) {
		struct process process = { .name = "unknown" };
		pid_t pid = GPOINTER_TO_INT(pids->pdata[i]);

		if (insiders && g_hash_table_contains(insiders, pids->pdata[i]))
			continue;
		process_read(pid, &process);
		search->why = g_strdup_printf("process %d (%s) uses %s", pid, process.name,
					      search->question->real);
		return true;
	}
	return false;
}

/*
 * /proc does not tie a socket to its file. A datagram connect() does, in any network namespace,
 * and a listener never notices: only a file that nobody is bound to gives ECONNREFUSED.
 */
static bool socket_is_bound(const struct tree_entry *entry)
{
	AUTO_FD int file_fd =
		openat(entry->parent_fd, entry->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	AUTO_FD int socket_fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	g_autofree char *path = descriptor_path(file_fd);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	g_strlcpy(address.sun_path, path, sizeof address.sun_path);
	return file_fd >= 0 &&
	       (socket_fd < 0 ||
		connect(socket_fd, (struct sockaddr *)&address, sizeof address) == 0 ||
		errno != ECONNREFUSED);
}

static bool outside_socket_find(struct search *search, const struct tree_entry *entry,
				const struct statx *status)
{
	const struct usage_question *question = search->question;
	bool insiders_run = question->insiders && g_hash_table_size(question->insiders) > 0;

	if (!S_ISSOCK(status->stx_mode) ||
	    (insiders_run && status->stx_uid == question->insider_uid) || !socket_is_bound(entry))
		return false;
	search->why = g_strdup_printf("a process is bound to the socket %s in %s", entry->name,
				      question->real);
	return true;
}

static enum tree_step entry_search(const struct tree_entry *entry, void *data)
{
	struct search *search = data;
	struct statx status;

	if (clock_left_ms(search->question->deadline_ms) == 0) {
		search->found = ANSWER_UNKNOWN;
		search->why = g_strdup("the deadline passed (--deadline)");
		return TREE_STOP;
	}
	if (!place_stat(entry->parent_fd, entry->name, &status)) {
		tree_trouble(entry);
		return TREE_SKIP;
	}
	if (!place_is_mount(&status) && (outsider_find(search, key_of(&status)) ||
					 outside_socket_find(search, entry, &status))) {
		search->found = ANSWER_YES;
		return TREE_STOP;
	}
	return TREE_ENTER;
}

static bool shows_elsewhere(const GArray *mounts, dev_t device, const char *real)
{
	for (guint i = 0; i < mounts->len; i++)
		if (MOUNT_AT(mounts, i)->device == device &&
		    !place_is_within(MOUNT_AT(mounts, i)->target, real))
			return true;
	return false;
}

/*
 * Mounts are not entered. Their ids differ in each namespace, so the device has to tell; but not
 * where it also shows at another path, whose use is no use of this tree.
 */
static bool mount_user_find(struct search *search)
{
	const GArray *mounts = search->usage->mounts;
	const char *real = search->question->real;

	for (guint i = 0; i < mounts->len; i++) {
		const struct mount_point *point = MOUNT_AT(mounts, i);

		if (place_is_within(point->target, real) &&
		    (outsider_find(search, (struct file_key){ WHOLE_MOUNT, (guint64)point->id }) ||
		     (!point->is_bind && !shows_elsewhere(mounts, point->device, real) &&
		      outsider_find(search, (struct file_key){ point->device, WHOLE_DEVICE }))))
			return true;
	}
	return false;
}

enum answer usage_find(const struct usage *usage, const struct usage_question *question, char **why)
{
	struct search search = { usage, question, ANSWER_NO, NULL };
	g_autoptr(GError) error = NULL;

	if (mount_user_find(&search))
		search.found = ANSWER_YES;
	else if (!tree_walk(question->real, &(struct tree_visitor){ entry_search, NULL, &search },
			    &error) &&
		 search.found == ANSWER_NO) {
		search.found = ANSWER_UNKNOWN;
		search.why =
			g_strdup_printf("cannot tell whether it is in use: %s", error->message);
	}
	*why = search.why;
	return search.found;
}
