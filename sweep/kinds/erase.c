#include "sweep/kinds/erase.h"

#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "policy/base/interrupt.h"
#include "snapshot/host/place.h"
#include "snapshot/host/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Somebody outside may add to a directory between its listing and its removal. */
#define TRIES 3
#define ENTRIES_BETWEEN_LOOKS 64

/* Root needs no permission. Others meet read-only directories, as in Go's module cache. */
static enum tree_step entry_unlock(const struct tree_entry *entry, mode_t needed)
{
	if (!entry->is_directory || geteuid() == 0)
		return TREE_ENTER;

	/* Before glibc 2.32, fchmodat() refuses AT_SYMLINK_NOFOLLOW. */
	AUTO_FD int fd = openat(entry->parent_fd, entry->name,
				O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	g_autofree char *path = descriptor_path(fd);
	struct statx status;

	if (fd >= 0 && place_stat(fd, "", &status) && !place_is_mount(&status) &&
	    (status.stx_mode & needed) != needed &&
	    chmod(path, (status.stx_mode & ALLPERMS) | needed) < 0 && errno != EPERM)
		tree_trouble(entry);
	return TREE_ENTER;
}

static enum tree_step entry_reveal(const struct tree_entry *entry, G_GNUC_UNUSED void *unused)
{
	return entry_unlock(entry, S_IRUSR | S_IXUSR);
}

void erase_unlock(const char *real)
{
	if (geteuid() != 0)
		tree_walk(real, &(struct tree_visitor){ entry_reveal, NULL, NULL }, NULL);
}

static enum tree_step entry_erase(const struct tree_entry *entry, G_GNUC_UNUSED void *unused)
{
	if (entry->is_directory)
		return entry_unlock(entry, S_IRWXU);
	if (unlinkat(entry->parent_fd, entry->name, 0) < 0)
		tree_trouble(entry);
	return TREE_SKIP;
}

static void directory_erase(const struct tree_entry *entry, G_GNUC_UNUSED void *unused)
{
	if (unlinkat(entry->parent_fd, entry->name, AT_REMOVEDIR) < 0 &&
	    !(errno == ENOTEMPTY && tree_has_trouble(entry)))
		tree_trouble(entry);
}

struct patience {
	gint64 deadline_ms;
	unsigned entries;
	bool ended;
};

static enum tree_step entry_erase_patiently(const struct tree_entry *entry, void *data)
{
	struct patience *patience = data;

	if (patience->deadline_ms && patience->entries++ % ENTRIES_BETWEEN_LOOKS == 0)
		patience->ended = !interrupt_allows(patience->deadline_ms);
	return patience->ended ? TREE_STOP : entry_erase(entry, NULL);
}

bool erase_tree_until(const char *real, gint64 deadline_ms, GError **error)
{
	struct patience patience = { .deadline_ms = deadline_ms };
	const struct tree_visitor eraser = { entry_erase_patiently, directory_erase, &patience };
	g_autoptr(GError) trouble = NULL;

	for (int try = 0; try < TRIES; try++) {
		g_clear_error(&trouble);
		if ((deadline_ms ? tree_consume : tree_walk)(real, &eraser, &trouble) ||
		    patience.ended)
			break;
	}
	if (patience.ended)
		return fault_as(error, FAULT_HELD_BACK, "%s is not yet wholly deleted", real);
	return !trouble || fault(error, "%s", trouble->message);
}

bool erase_tree(const char *real, GError **error)
{
	return erase_tree_until(real, 0, error);
}
