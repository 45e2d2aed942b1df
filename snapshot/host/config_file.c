#include "snapshot/host/config_file.h"

#include "policy/base/descriptor.h"
#include "policy/base/fault.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

static const char *const drop_in_directories[] = { "/etc/sweepsafe/conf.d",
						   "/run/sweepsafe/conf.d" };

static bool unreadable(const char *path, GError **error)
{
	return fault_as(error, FAULT_USAGE, "%s: cannot be read: %s; check the path and its mode",
			path, g_strerror(errno));
}

static bool trust_check(const char *path, const struct stat *status, GError **error)
{
	bool system = g_str_has_prefix(path, "/etc/") || g_str_has_prefix(path, "/run/sweepsafe/");

	if (!S_ISREG(status->st_mode))
		return fault_as(error, FAULT_USAGE, "%s: not a regular file; name the file itself",
				path);
	if (status->st_mode & S_IWOTH)
		return fault_as(error, FAULT_USAGE,
				"%s:1: anyone may write this file, and it names commands to run; "
				"chmod o-w it",
				path);
	if (system && status->st_uid != 0)
		return fault_as(error, FAULT_USAGE,
				"%s:1: root does not own this system file; chown root it", path);
	return true;
}

/* A link that leads nowhere, as in mid-deploy, may well stand for a probe. */
static bool absence_check(const char *path, GError **error)
{
	return !g_file_test(path, G_FILE_TEST_IS_SYMLINK) ||
	       fault_as(error, FAULT_USAGE, "%s:1: a link that leads nowhere; mend or remove it",
			path);
}

/* Leaves *file empty if there is no such file. */
static bool file_read(const char *path, struct config_file *file, GError **error)
{
	AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 && errno == ENOENT)
		return absence_check(path, error);
	if (fd < 0 || fstat(fd, &status) < 0)
		return unreadable(path, error);
	if (!trust_check(path, &status, error))
		return false;

	g_autoptr(GString) text = descriptor_read(fd, CONFIG_LIMIT_BYTES);
	if (!text && errno == EFBIG)
		return fault_as(error, FAULT_USAGE,
				"%s:1: larger than the limit of 1 MiB; is it the right file?",
				path);
	if (!text)
		return unreadable(path, error);
	if (strlen(text->str) != text->len) {
		/* A string cannot hold it, and the parser knows what to say of it. */
		g_autoptr(Config) scratch = config_new();

		return config_parse(scratch, CONFIG_MAIN, path, text->str, text->len, error);
	}
	*file = (struct config_file){ g_strdup(path), g_strdup(text->str), status.st_uid };
	return true;
}

bool config_file_read(const char *path, struct config_file *file, GError **error)
{
	g_autofree char *absolute =
		g_canonicalize_filename(path ? path : CONFIG_DEFAULT_PATH, NULL);

	if (!file_read(absolute, file, error))
		return false;
	if (path && !file->path)
		return fault_as(error, FAULT_USAGE,
				"%s: no such file; check --config and $SWEEPSAFE_CONFIG", absolute);
	return true;
}

bool config_file_reread(const struct config_file *earlier, struct config_file *now, GError **error)
{
	if (earlier->path && !file_read(earlier->path, now, error))
		return false;
	if (!now->path || !*now->text ||
	    (now->owner_uid != earlier->owner_uid && now->owner_uid != 0)) {
		config_file_clear(now);
		*now = config_file_copy(earlier);
	}
	return true;
}

static bool is_blank(const char *text)
{
	return !text[strspn(text, " \t\r\n")];
}

/* Nobody means to end a file with the header of a section. */
bool config_file_is_cut(const struct config_file *file, const char *earlier)
{
	if (!earlier || is_blank(earlier))
		return false;
	return is_blank(file->text) ||
	       (g_regex_match_simple("^\\s*\\[.*\\s*\\z", file->text, G_REGEX_MULTILINE, 0) &&
		!g_str_equal(file->text, earlier)) ||
	       (g_str_has_prefix(earlier, file->text) && !is_blank(earlier + strlen(file->text)));
}

static int is_drop_in(const struct dirent *entry)
{
	return entry->d_name[0] != '.' && g_str_has_suffix(entry->d_name, ".conf");
}

GArray *config_files_new(void)
{
	GArray *files = g_array_new(false, false, sizeof(struct config_file));

	g_array_set_clear_func(files, (GDestroyNotify)config_file_clear);
	return files;
}

static bool drop_ins_add(GArray *files, const char *directory, GError **error)
{
	g_autofree struct dirent **entries = NULL;
	int count = scandir(directory, &entries, is_drop_in, alphasort);
	bool ok = count >= 0 || (errno == ENOENT ? absence_check : unreadable)(directory, error);

	for (int i = 0; i < count; i++) {
		g_autofree char *path = g_build_filename(directory, entries[i]->d_name, NULL);
		struct config_file file = { 0 };

		ok = ok && file_read(path, &file, error);
		if (file.path)
			g_array_append_val(files, file);
		g_free(entries[i]);
	}
	return ok;
}

bool config_files_add_drop_ins(GArray *files, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(drop_in_directories); i++)
		if (!drop_ins_add(files, drop_in_directories[i], error))
			return false;
	return true;
}
