#include "snapshot/watch/directories.h"

#include "policy/base/descriptor.h"
#include "policy/base/fault.h"

#include <errno.h>
#include <fcntl.h>

/* A directory that was asked for, or one on the way to it. */
struct marked {
	char *path;
	guint64 mask;
	bool wanted, leads_on;
	GBytes *handle; /* what events call it; NULL while it does not exist */
};

struct directories {
	struct fan *fan;
	GPtrArray *marks; /* struct marked, each after its parent */
	GHashTable *unwatched;
};

static void marked_free(void *data)
{
	struct marked *marked = data;

	g_free(marked->path);
	g_clear_pointer(&marked->handle, g_bytes_unref);
	g_free(marked);
}

static struct marked *marked_find(const struct directories *directories, const char *path)
{
	for (guint i = 0; i < directories->marks->len; i++)
		if (g_str_equal(((struct marked *)directories->marks->pdata[i])->path, path))
			return directories->marks->pdata[i];
	return NULL;
}

static struct marked *marked_get(struct directories *directories, const char *path)
{
	struct marked *marked = marked_find(directories, path);

	if (!marked) {
		marked = g_new0(struct marked, 1);
		marked->path = g_strdup(path);
		marked->mask = DIRECTORY_APPEARING | FAN_ONDIR;
		g_ptr_array_add(directories->marks, marked);
	}
	return marked;
}

/* All above it are watched too, so that one that is made or replaced later is noticed. */
void directories_add(struct directories *directories, const char *path, guint64 mask)
{
	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		g_autofree char *above = g_strndup(path, (gsize)MAX(slash - path, 1));

		marked_get(directories, above)->leads_on = true;
	}

	struct marked *marked = marked_get(directories, path);
	marked->wanted = true;
	marked->mask |= mask;
}

static void directory_rescan(const struct marked *marked, int fd,
			     const struct change_reader *reader)
{
	g_autofree char *path = descriptor_path(fd);
	g_autoptr(DIR) directory = opendir(path);

	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		reader->take(&(struct change){ .directory = marked->path, .name = entry->d_name },
			     reader->data);
}

/* Marks what is at the path now. A reader is told what a new directory already holds. */
static bool marked_refresh(struct directories *directories, struct marked *marked,
			   const struct change_reader *reader, GError **error)
{
	AUTO_FD int fd = open(marked->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	g_autoptr(GBytes) earlier = g_steal_pointer(&marked->handle);
	g_autofree char *cause = NULL;

	if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
		return true;
	marked->handle = fd < 0 ? NULL : fan_handle(fd, &cause);
	if (marked->handle && earlier && g_bytes_equal(marked->handle, earlier))
		return true;
	if (marked->handle &&
	    fan_mark(directories->fan, fd, FAN_MARK_INODE, marked->mask, &cause)) {
		if (reader && marked->wanted)
			directory_rescan(marked, fd, reader);
		return true;
	}
	/* One on the way that cannot be watched only delays the finding of a new directory. */
	if (!marked->wanted)
		return true;
	if (!cause)
		return fault_errno(error, "fanotify cannot watch %s", marked->path);
	g_hash_table_insert(directories->unwatched, marked->path, g_steal_pointer(&cause));
	return true;
}

/* One that cannot be watched does not stand in the way of the rest. */
static bool marks_refresh(struct directories *directories, const struct change_reader *reader,
			  GError **error)
{
	bool all = true;

	for (guint i = 0; i < directories->marks->len; i++)
		all &= marked_refresh(directories, directories->marks->pdata[i], reader,
				      all ? error : NULL);
	return all;
}

bool directories_mark(struct directories *directories, GError **error)
{
	return marks_refresh(directories, NULL, error);
}

struct directories *directories_open(GError **error)
{
	g_autoptr(Directories) directories = g_new0(struct directories, 1);

	directories->marks = g_ptr_array_new_with_free_func(marked_free);
	directories->unwatched = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	directories->fan = fan_open(error);
	return directories->fan ? g_steal_pointer(&directories) : NULL;
}

void directories_close(struct directories *directories)
{
	g_clear_pointer(&directories->fan, fan_close);
	g_hash_table_unref(directories->unwatched);
	g_ptr_array_unref(directories->marks);
	g_free(directories);
}

GHashTable *directories_unwatched(const struct directories *directories)
{
	return directories->unwatched;
}

static GBytes *follow(struct directories *directories, int fd, unsigned reach, guint64 mask)
{
	g_autofree char *cause = NULL;
	g_autoptr(GBytes) handle = fan_handle(fd, &cause);

	return handle && fan_mark(directories->fan, fd, reach, mask, &cause)
		       ? g_steal_pointer(&handle)
		       : NULL;
}

GBytes *directories_follow(struct directories *directories, int fd, guint64 mask)
{
	return follow(directories, fd, FAN_MARK_INODE, mask);
}

GBytes *directories_follow_file_system(struct directories *directories, int fd, guint64 mask)
{
	g_autoptr(GBytes) handle = follow(directories, fd, FAN_MARK_FILESYSTEM, mask);

	return handle ? fan_file_system_of(handle) : NULL;
}

int directories_fd(const struct directories *directories)
{
	return fan_fd(directories->fan);
}

static bool names_a_mark(const struct directories *directories, const struct change *change)
{
	g_autofree char *path = g_build_filename(change->directory, change->name, NULL);

	return marked_find(directories, path);
}

struct drain {
	const struct directories *directories;
	const struct change_reader *reader;
	bool recheck; /* set once a directory that is itself watched has appeared */
};

static void event_take(const struct fan_event *event, void *data)
{
	struct drain *drain = data;
	/* A write through a mapping shows only as a closing. To readers, it is one more write. */
	guint64 mask = event->mask & FAN_CLOSE_WRITE ? (event->mask ^ FAN_CLOSE_WRITE) | FAN_MODIFY
						     : event->mask;

	if (drain->reader->take_any)
		drain->reader->take_any(event, drain->reader->any_data);
	for (guint i = 0; i < drain->directories->marks->len; i++) {
		const struct marked *marked = drain->directories->marks->pdata[i];
		const struct change change = { marked->path, event->name, mask, event->pid };

		if (!marked->handle || !g_bytes_equal(marked->handle, event->directory))
			continue;
		if (marked->wanted)
			drain->reader->take(&change, drain->reader->data);
		drain->recheck |= marked->leads_on && change.mask & DIRECTORY_APPEARING &&
				  names_a_mark(drain->directories, &change);
	}
}

bool directories_drain(struct directories *directories, bool recheck,
		       const struct change_reader *reader)
{
	struct drain drain = { directories, reader, recheck };
	bool whole = fan_drain(directories->fan, event_take, &drain);

	return ((whole && !drain.recheck) || marks_refresh(directories, reader, NULL)) && whole;
}
