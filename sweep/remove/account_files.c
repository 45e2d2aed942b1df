#include "sweep/remove/account_files.h"

#include "policy/clock.h"
#include "policy/descriptor.h"
#include "policy/fault.h"
#include "snapshot/accounts.h"
#include "snapshot/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* What lckpwdf(3) locks. That call itself waits for a fixed 15 s, and with SIGALRM. */
#define LOCK_PATH "/etc/.pwd.lock"
#define LOCK_PAUSE_MS 10
#define LABEL "security.selinux"

const char *account_file_name(enum account_file file)
{
	static const char *const names[ACCOUNT_FILE_COUNT] = { "group",	 "gshadow", "shadow",
							       "subuid", "subgid",  "passwd" };

	return names[file];
}

static char *path_of(enum account_file file, const char *suffix)
{
	return g_strconcat("/etc/", account_file_name(file), suffix, NULL);
}

static bool file_read(struct account_files *files, enum account_file file, GError **error)
{
	g_autofree char *path = path_of(file, "");
	g_autoptr(GString) text = descriptor_read_at(AT_FDCWD, path, ACCOUNTS_LIMIT_BYTES);

	if (!text)
		return (errno == ENOENT && file != FILE_PASSWD && file != FILE_GROUP) ||
		       fault_errno(error, "cannot read %s", path);
	if (files->lock_fd >= 0 && strlen(text->str) != text->len)
		return fault(error, "%s has NUL bytes, so rewriting it could lose rows; mend it",
			     path);
	files->lines[file] = g_ptr_array_new_with_free_func(g_free);
	for (size_t at = 0; at < text->len;) {
		size_t length = strcspn(text->str + at, "\n");

		g_ptr_array_add(files->lines[file], g_strndup(text->str + at, length));
		at += length + 1;
	}
	return true;
}

static struct account_files *files_read(int lock_fd, GError **error)
{
	g_autoptr(AccountFiles) files = g_new0(struct account_files, 1);

	files->lock_fd = lock_fd;
	for (enum account_file file = 0; file < ACCOUNT_FILE_COUNT; file++)
		if (!file_read(files, file, error))
			return NULL;
	return g_steal_pointer(&files);
}

struct account_files *account_files_read(GError **error)
{
	return files_read(-1, error);
}

/* shadow also locks each file with FILE.lock, which holds a pid and is void once that is gone. */
static bool any_file_locked(void)
{
	for (enum account_file file = 0; file < ACCOUNT_FILE_COUNT; file++) {
		g_autofree char *path = path_of(file, ".lock");
		g_autoptr(GString) text = descriptor_read_at(AT_FDCWD, path, 64);
		struct process holder;

		if (text && process_read((pid_t)g_ascii_strtoll(text->str, NULL, 10), &holder) ==
				    ANSWER_YES)
			return true;
	}
	return false;
}

bool account_files_busy(void)
{
	AUTO_FD int fd = open(LOCK_PATH, O_RDONLY | O_CLOEXEC);
	struct flock lock = { .l_type = F_WRLCK };

	return (fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK) ||
	       any_file_locked();
}

struct account_files *account_files_lock(gint64 deadline_ms, GError **error)
{
	int fd = open(LOCK_PATH, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0) {
		fault_errno(error, "cannot open " LOCK_PATH);
		return NULL;
	}
	while (any_file_locked() ||
	       fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0) {
		if (!clock_pause(LOCK_PAUSE_MS, deadline_ms)) {
			close(fd);
			fault(error,
			      "the account files were still locked at the deadline; try again");
			return NULL;
		}
	}
	return files_read(fd, error);
}

static bool attributes_copy(const char *path, int fd)
{
	char label[256];
	ssize_t label_length = getxattr(path, LABEL, label, sizeof label);
	struct stat status;

	return stat(path, &status) == 0 && fchown(fd, status.st_uid, status.st_gid) == 0 &&
	       fchmod(fd, status.st_mode & ALLPERMS) == 0 &&
	       (label_length < 0 || fsetxattr(fd, LABEL, label, (size_t)label_length, 0) == 0);
}

static bool file_write(const struct account_files *files, enum account_file file, GError **error)
{
	g_autofree char *path = path_of(file, "");
	g_autofree char *draft = path_of(file, "+");
	g_autoptr(GString) text = g_string_new(NULL);
	AUTO_FD int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
	AUTO_FD int etc_fd = open("/etc", O_RDONLY | O_CLOEXEC);

	for (guint i = 0; i < files->lines[file]->len; i++)
		g_string_append_printf(text, "%s\n", (char *)files->lines[file]->pdata[i]);
	return (fd >= 0 && etc_fd >= 0 && attributes_copy(path, fd) &&
		descriptor_write(fd, text->str, text->len) && fsync(fd) == 0 &&
		rename(draft, path) == 0 && fsync(etc_fd) == 0) ||
	       fault_errno(error, "cannot rewrite %s", path);
}

bool account_files_write(const struct account_files *files, GError **error)
{
	for (enum account_file file = 0; file < ACCOUNT_FILE_COUNT; file++)
		if (files->edited[file] && !file_write(files, file, error))
			return false;
	return true;
}

void account_files_free(struct account_files *files)
{
	for (enum account_file file = 0; file < ACCOUNT_FILE_COUNT; file++)
		g_clear_pointer(&files->lines[file], g_ptr_array_unref);
	descriptor_close(&files->lock_fd);
	g_free(files);
}
