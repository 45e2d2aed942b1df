#include "snapshot/watch/fan.h"

#include "policy/base/descriptor.h"
#include "policy/base/fault.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/epoll.h>
#include <sys/fanotify.h>
#include <sys/statfs.h>
#include <unistd.h>

#define LONGEST_EVENT_BYTES 1024
/* AT_HANDLE_FID, of Linux 6.5: a handle that only names, which is all that an overlay can give. */
#define HANDLE_FOR_EVENTS 0x200

struct fan {
	GArray *groups; /* descriptors */
	int epoll_fd;
};

/* Linux 6.8 accepts marks on the shared ones, but tells only of what passes through this kernel. */
static const struct file_system {
	guint32 magic;
	const char *name;
	const char *since; /* NULL if it is shared */
} file_systems[] = {
	{ BTRFS_SUPER_MAGIC, "a btrfs subvolume", "6.8" },
	{ OVERLAYFS_SUPER_MAGIC, "overlayfs", "6.6" },
	{ TMPFS_MAGIC, "tmpfs", "5.13" },
	{ NFS_SUPER_MAGIC, "NFS", NULL },
	{ V9FS_MAGIC, "9p", NULL },
	{ 0x00c36400, "CephFS", NULL },
	{ 0x65735546, "FUSE", NULL },
	{ 0xfe534d42, "SMB", NULL },
	{ 0xff534d42, "SMB", NULL },
};

static const struct file_system *file_system_find(const struct statfs *status)
{
	for (size_t i = 0; i < G_N_ELEMENTS(file_systems); i++)
		if (file_systems[i].magic == (guint32)status->f_type)
			return &file_systems[i];
	return NULL;
}

/* NULL, with errno as it was, unless errno is how the kernel refuses a file system. */
static char *refusal_explain(int directory_fd)
{
	int refusal = errno;
	struct statfs status;

	if ((refusal != EXDEV && refusal != ENODEV && refusal != EOPNOTSUPP) ||
	    fstatfs(directory_fd, &status) < 0)
		return NULL;

	const struct file_system *known = file_system_find(&status);
	if (known && known->since)
		return g_strdup_printf("it is on %s, which fanotify refuses before Linux %s",
				       known->name, known->since);
	return g_strdup_printf("fanotify refuses its file system, of type %#x",
			       (guint32)status.f_type);
}

/* A new group, or -1. Without privilege fanotify tells no pids, and unlimited marks demand it. */
static int group_open(GError **error)
{
	int fd = fanotify_init(FAN_CLASS_NOTIF | FAN_REPORT_DFID_NAME | FAN_UNLIMITED_MARKS |
				       FAN_NONBLOCK | FAN_CLOEXEC,
			       O_RDONLY);

	if (fd < 0 && errno == EMFILE)
		fault(error, "each watcher takes a fanotify group, and none is left; raise "
			     "the sysctl fs.fanotify.max_user_groups");
	else if (fd < 0)
		fault_errno(error, "fanotify needs CAP_SYS_ADMIN and Linux 5.9");
	return fd;
}

/* Takes over the descriptor if it succeeds. */
static bool group_keep(struct fan *fan, int *fd)
{
	if (epoll_ctl(fan->epoll_fd, EPOLL_CTL_ADD, *fd,
		      &(struct epoll_event){ .events = EPOLLIN }) < 0)
		return false;
	g_array_append_val(fan->groups, *fd);
	*fd = -1;
	return true;
}

struct fan *fan_open(GError **error)
{
	g_autoptr(Fan) fan = g_new(struct fan, 1);

	*fan = (struct fan){ g_array_new(false, false, sizeof(int)), epoll_create1(EPOLL_CLOEXEC) };

	AUTO_FD int fd = group_open(error);
	if (fd < 0 || !(group_keep(fan, &fd) || fault_errno(error, "epoll")))
		return NULL;
	return g_steal_pointer(&fan);
}

void fan_close(struct fan *fan)
{
	descriptor_close(&fan->epoll_fd);
	for (guint i = 0; i < fan->groups->len; i++)
		close(g_array_index(fan->groups, int, i));
	g_array_unref(fan->groups);
	g_free(fan);
}

int fan_fd(const struct fan *fan)
{
	return fan->epoll_fd;
}

static GBytes *handle_join(const void *fsid, const struct file_handle *handle)
{
	GByteArray *bytes = g_byte_array_new();

	g_byte_array_append(bytes, fsid, sizeof(fsid_t));
	g_byte_array_append(bytes, handle->f_handle, handle->handle_bytes);
	return g_byte_array_free_to_bytes(bytes);
}

static bool handle_read(int fd, struct file_handle *handle, int flags)
{
	int mount_id;

	handle->handle_bytes = MAX_HANDLE_SZ;
	return name_to_handle_at(fd, "", handle, &mount_id, AT_EMPTY_PATH | flags) == 0;
}

GBytes *fan_handle(int directory_fd, char **cause)
{
	g_autofree struct file_handle *handle = g_malloc0(sizeof *handle + MAX_HANDLE_SZ);
	struct statfs status;

	if (fstatfs(directory_fd, &status) < 0)
		return NULL;

	const struct file_system *known = file_system_find(&status);
	if (known && !known->since) {
		*cause = g_strdup_printf(
			"it is on %s, which can be written without this kernel's knowledge",
			known->name);
		return NULL;
	}
	/* Without an id, two file systems' handles could not be told apart. */
	if (memcmp(&status.f_fsid, &(fsid_t){ 0 }, sizeof(fsid_t)) == 0)
		errno = ENODEV;
	else if (handle_read(directory_fd, handle, HANDLE_FOR_EVENTS) ||
		 (errno == EINVAL && handle_read(directory_fd, handle, 0)))
		return handle_join(&status.f_fsid, handle);
	*cause = refusal_explain(directory_fd);
	return NULL;
}

GBytes *fan_file_system_of(GBytes *handle)
{
	return g_bytes_new_from_bytes(handle, 0, sizeof(fsid_t));
}

bool fan_mark(struct fan *fan, int directory_fd, unsigned reach, guint64 mask, char **cause)
{
	/* By this path, since it takes no O_PATH descriptor. */
	g_autofree char *path = descriptor_path(directory_fd);
	g_autoptr(GError) error = NULL;

	errno = EXDEV;
	for (guint i = 0; errno == EXDEV && i < fan->groups->len; i++)
		if (fanotify_mark(g_array_index(fan->groups, int, i), FAN_MARK_ADD | reach, mask,
				  AT_FDCWD, path) == 0)
			return true;

	AUTO_FD int fd = errno == EXDEV ? group_open(&error) : -1;
	if (fd >= 0 && fanotify_mark(fd, FAN_MARK_ADD | reach, mask, AT_FDCWD, path) == 0)
		return group_keep(fan, &fd);
	*cause = error ? g_strdup(error->message) : refusal_explain(directory_fd);
	return false;
}

static void event_read(const struct fanotify_event_metadata *raw, fan_handler handler, void *data)
{
	const struct fanotify_event_info_fid *info =
		(const void *)((const char *)raw + raw->metadata_len);

	if (raw->event_len <= raw->metadata_len ||
	    info->hdr.info_type != FAN_EVENT_INFO_TYPE_DFID_NAME)
		return;

	const struct file_handle *handle = (const void *)info->handle;
	g_autoptr(GBytes) directory = handle_join(&info->fsid, handle);
	handler(&(struct fan_event){ directory,
				     (const char *)handle->f_handle + handle->handle_bytes,
				     raw->mask, raw->pid },
		data);
}

static bool group_drain(int fd, fan_handler handler, void *data)
{
	char block[65536];
	bool whole = true;
	ssize_t got;

	do {
		got = read(fd, block, sizeof block);
		if (got < 0 && errno != EAGAIN)
			return false;
		for (ssize_t at = 0; at < got;) {
			/* Events are aligned to 4 bytes only, and their mask has 8. */
			struct fanotify_event_metadata header;

			memcpy(&header, block + at, sizeof header);
			whole &= !(header.mask & FAN_Q_OVERFLOW);
			g_autofree struct fanotify_event_metadata *raw =
				g_memdup2(block + at, header.event_len);
			event_read(raw, handler, data);
			at += header.event_len;
		}
	} while (got > (ssize_t)sizeof block - LONGEST_EVENT_BYTES);
	return whole;
}

bool fan_drain(struct fan *fan, fan_handler handler, void *data)
{
	bool whole = true;

	for (guint i = 0; i < fan->groups->len; i++)
		whole &= group_drain(g_array_index(fan->groups, int, i), handler, data);
	return whole;
}
