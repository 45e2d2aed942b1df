#include "sweep/kinds/account_files.h"

#include "policy/base/clock.h"
#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "snapshot/host/process.h"
#include "sweep/kinds/account_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define LOCK_DRAFT "/etc/.pwd.lock+"
#define STILL_LOCKED "the account files were still locked at the deadline; try again"
#define LOCK_PAUSE_MS 5
/* shadow's tools drop any other bit. */
#define WIDEST_MODE 0664
#define LABEL "security.selinux"

/* shadow also locks each file with FILE.lock, which holds a pid and is void once that is gone. */
static bool file_is_locked(enum account_file file)
{
	g_autofree char *path = account_file_path(file, ".lock");
	g_autoptr(GString) text = descriptor_read_at(AT_FDCWD, path, 64);
	struct process holder;

	return text &&
	       process_read((pid_t)g_ascii_strtoll(text->str, NULL, 10), &holder) == ANSWER_YES;
}

static bool any_file_locked(void)
{
	for (enum account_file file = 0; file < ACCOUNT_FILE_COUNT; file++)
		if (file_is_locked(file))
			return true;
	return false;
}

bool account_files_busy(void)
{
	return account_lock_is_taken() || any_file_locked();
}

static void file_locks_release(enum account_file count)
{
	for (enum account_file file = 0; file < count; file++) {
		g_autofree char *path = account_file_path(file, ".lock");

		unlink(path);
	}
}

static void file_locks_release_all(void)
{
	file_locks_release(ACCOUNT_FILE_COUNT);
}

/* A link, so that a lock never exists without its pid. NO if somebody else has it. */
static enum answer file_lock_take(enum account_file file)
{
	g_autofree char *path = account_file_path(file, ".lock");

	if (link(LOCK_DRAFT, path) == 0)
		return ANSWER_YES;
	if (errno != EEXIST)
		return ANSWER_UNKNOWN;
	if (file_is_locked(file))
		return ANSWER_NO;
	if ((unlink(path) == 0 || errno == ENOENT) && link(LOCK_DRAFT, path) == 0)
		return ANSWER_YES;
	return errno == EEXIST ? ANSWER_NO : ANSWER_UNKNOWN;
}

/* All or none. They keep out a tool that skips lckpwdf, as shadow's do under --prefix. */
static enum answer file_locks_take(GError **error)
{
	g_autofree char *pid = g_strdup_printf("%d", getpid());
	enum account_file held = 0;

	unlink(LOCK_DRAFT);
	AUTO_FD int fd = open(LOCK_DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	/* Synced, since shadow's tools never get past a lock that a power cut has left empty. */
	enum answer taken =
		fd >= 0 && descriptor_write(fd, pid, strlen(pid) + 1) && fdatasync(fd) == 0
			? ANSWER_YES
			: ANSWER_UNKNOWN;

	while (taken == ANSWER_YES && held < ACCOUNT_FILE_COUNT)
		if ((taken = file_lock_take(held)) == ANSWER_YES)
			held++;
	if (taken == ANSWER_UNKNOWN)
		fault_errno(error, "cannot lock the account files in /etc");
	if (taken != ANSWER_YES)
		file_locks_release(held);
	unlink(LOCK_DRAFT);
	return taken;
}

/* There is no queue for the locks of single files. */
bool account_files_await_turn(int fd, gint64 deadline_ms)
{
	while (account_lock_await(fd, deadline_ms)) {
		if (!any_file_locked())
			return true;
		account_lock_release(fd);
		if (!clock_pause(LOCK_PAUSE_MS, deadline_ms))
			break;
	}
	return false;
}

enum answer account_files_lock_in_turn(int *fd, struct account_files **files, GError **error)
{
	enum answer taken = file_locks_take(error);

	if (taken != ANSWER_YES)
		return taken;
	*files = account_files_read_locked(g_steal_fd(fd), error);
	if (!*files) {
		file_locks_release_all();
		return ANSWER_UNKNOWN;
	}
	(*files)->unlock = file_locks_release_all;
	return ANSWER_YES;
}

struct account_files *account_files_lock(gint64 deadline_ms, GError **error)
{
	AUTO_FD int fd = account_lock_open(error);
	struct account_files *files = NULL;
	enum answer taken = fd < 0 ? ANSWER_UNKNOWN : ANSWER_NO;

	while (taken == ANSWER_NO && account_files_await_turn(fd, deadline_ms))
		taken = account_files_lock_in_turn(&fd, &files, error);
	if (taken == ANSWER_NO)
		fault(error, STILL_LOCKED);
	return files;
}

struct account_files *account_files_await(gint64 deadline_ms, GError **error)
{
	AUTO_FD int fd = account_lock_open(error);

	if (fd < 0 || !(account_files_await_turn(fd, deadline_ms) || fault(error, STILL_LOCKED)))
		return NULL;
	return account_files_read_locked(g_steal_fd(&fd), error);
}

static bool attributes_copy(const char *path, int fd)
{
	char label[256];
	ssize_t label_length = getxattr(path, LABEL, label, sizeof label);
	struct stat status;

	return stat(path, &status) == 0 && fchown(fd, status.st_uid, status.st_gid) == 0 &&
	       fchmod(fd, status.st_mode & WIDEST_MODE) == 0 &&
	       (label_length < 0 || fsetxattr(fd, LABEL, label, (size_t)label_length, 0) == 0);
}

/* Writes the rows to FILE with this suffix, which gets FILE's attributes. */
static bool copy_write(enum account_file file, const char *suffix, const GPtrArray *rows,
		       GError **error)
{
	g_autofree char *path = account_file_path(file, "");
	g_autofree char *draft = account_file_path(file, suffix);
	g_autoptr(GString) text = g_string_new(NULL);
	AUTO_FD int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);

	for (guint i = 0; i < rows->len; i++)
		g_string_append_c(g_string_append(text, rows->pdata[i]), '\n');
	return (fd >= 0 && attributes_copy(path, fd) &&
		descriptor_write(fd, text->str, text->len) && fsync(fd) == 0) ||
	       fault_errno(error, "cannot rewrite %s", path);
}

/* All of them before any file changes, so that a full disk leaves no account half there. */
static bool drafts_write(const struct account_files *files, GError **error)
{
	for (enum account_file file = 0; file < ACCOUNT_FILE_COUNT; file++)
		if (files->edited[file] && !copy_write(file, "+", files->lines[file], error))
			return false;
	for (enum account_file file = 0; file < ACCOUNT_FILE_COUNT; file++)
		if (files->backup[file] && !copy_write(file, "-", files->backup[file], error))
			return false;
	return true;
}

static void drafts_discard(const struct account_files *files)
{
	for (enum account_file file = 0; file < ACCOUNT_FILE_COUNT; file++) {
		g_autofree char *draft = account_file_path(file, "+");

		if (files->edited[file])
			unlink(draft);
	}
}

bool account_files_sync(GError **error)
{
	AUTO_FD int etc_fd = open("/etc", O_RDONLY | O_CLOEXEC);

	return (etc_fd >= 0 && fsync(etc_fd) == 0) || fault_errno(error, "cannot sync /etc");
}

/* Puts either passwd's draft in its place, or all the others. */
static bool drafts_install(const struct account_files *files, bool passwd, GError **error)
{
	bool any = false;

	for (enum account_file file = 0; file < ACCOUNT_FILE_COUNT; file++) {
		g_autofree char *path = account_file_path(file, "");
		g_autofree char *draft = account_file_path(file, "+");

		if (!files->edited[file] || (file == FILE_PASSWD) != passwd)
			continue;
		if (rename(draft, path) < 0)
			return fault_errno(error, "cannot rewrite %s", path);
		any = true;
	}
	return !any || account_files_sync(error);
}

static bool files_write(const struct account_files *files, bool passwd_first, GError **error)
{
	if (drafts_write(files, error) && drafts_install(files, passwd_first, error) &&
	    drafts_install(files, !passwd_first, error))
		return true;
	drafts_discard(files);
	return false;
}

bool account_files_write(const struct account_files *files, GError **error)
{
	return files_write(files, false, error);
}

bool account_files_write_removal(const struct account_files *files, GError **error)
{
	return files_write(files, true, error);
}
