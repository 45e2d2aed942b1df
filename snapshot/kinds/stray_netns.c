/* Named network namespaces. */
#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "snapshot/host/netns.h"
#include "snapshot/host/place.h"
#include "snapshot/host/process.h"
#include "snapshot/kinds/stray.h"

#include <errno.h>
#include <fcntl.h>

static STRAY_LIST(names_list)
{
	return stray_list_directory(NETNS_DIRECTORY, "", keys, error);
}

static STRAY_OBSERVE(netns_observe)
{
	g_autofree char *path = g_build_filename(NETNS_DIRECTORY, stray->key, NULL);
	struct statx status;

	if (!place_stat(AT_FDCWD, path, &status))
		return errno == ENOENT || fault_errno(error, "cannot examine %s", path);
	stray_stamp(stray, path, (gint64)status.stx_ino, place_time_ns(status.stx_ctime));
	return true;
}

/* Each thread has a namespace of its own. */
static bool is_inside(pid_t pid, gint64 inode)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(DIR) tasks = opendir(path);

	for (const struct dirent *task; tasks && (task = readdir(tasks));) {
		g_autofree char *link = g_build_filename(task->d_name, "ns/net", NULL);
		struct statx status;

		if (task->d_name[0] != '.' && place_stat_target(dirfd(tasks), link, &status) &&
		    (gint64)status.stx_ino == inode)
			return true;
	}
	return false;
}

static STRAY_FACT(netns_is_in_use)
{
	const struct part *file = PART_AT(stray->agent->parts, 0);
	g_autoptr(GError) error = NULL;
	g_autoptr(GArray) pids = process_list(&error);

	for (guint i = 0; pids && i < pids->len && !*why; i++) {
		struct process process = { .pid = g_array_index(pids, pid_t, i) };

		if (!stray_pid_is_going(stray_view, process.pid) &&
		    is_inside(process.pid, file->inode) &&
		    process_read(process.pid, &process) != ANSWER_NO)
			*why = g_strdup_printf("process %d (%s) is inside it", process.pid,
					       process.name);
	}
	if (error)
		*why = g_strdup(error->message);
	return error  ? ANSWER_UNKNOWN
	       : *why ? ANSWER_YES
		      : stray_path_in_use(stray_view, file->name, true, why);
}

const struct lister netns_lister = { .list = names_list,
				     .observe = netns_observe,
				     .is_in_use = netns_is_in_use };
