#include "snapshot/proxy/handout.h"

#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "snapshot/engine/address.h"
#include "snapshot/engine/api.h"
#include "snapshot/engine/contexts.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <unistd.h>

#define LIMIT_BYTES ((size_t)1 << 20)
/* buildx names the file of an endpoint's default builder by this much of a digest. */
#define DIGEST_LENGTH 20

/* Each line of the file is one of these, and a value in C escapes. */
enum tag { TAG_EARLIER = 'H', TAG_CONTEXTS = 'C', TAG_BUILDERS = 'B' };

static char *builders_directory(char **environment)
{
	const char *chosen = context_variable(environment, "BUILDX_CONFIG");
	g_autofree char *directory = context_directory(environment);

	return chosen ? g_strdup(chosen) : g_build_filename(directory, "buildx", NULL);
}

static char *default_builder_file(const char *host)
{
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, host, -1);

	return g_strndup(digest, DIGEST_LENGTH);
}

/* `buildx rm` leaves the name of a builder among the choices. */
static bool may_be_builder(const char *directory, const char *name)
{
	g_autofree char *all = g_build_filename(directory, "instances", NULL);
	g_autofree char *one = g_build_filename(all, name, NULL);

	return *name && (access(one, F_OK) == 0 || access(all, X_OK) < 0);
}

/* A choice holds for one endpoint, and buildx forgets it when it is run with another. */
static bool has_chosen_builder(const char *directory, const char *host)
{
	g_autoptr(json_t) current = context_file_read(directory, "current");
	g_autofree char *file = default_builder_file(host);
	g_autofree char *path = g_build_filename(directory, "defaults", file, NULL);
	g_autoptr(GString) fallback = descriptor_read_at(AT_FDCWD, path, LIMIT_BYTES);
	const char *key = api_text(current, "Key");

	return (fallback && may_be_builder(directory, fallback->str)) ||
	       (may_be_builder(directory, api_text(current, "Name")) &&
		!json_is_true(api_member(current, "Global")) &&
		(g_str_equal(key, host) || !address_is_proxy(key)));
}

bool handout_check(char **environment, GError **error)
{
	const char *host = context_variable(environment, ADDRESS_VARIABLE);
	g_autofree char *context = host ? NULL : context_chosen(environment);
	g_autofree char *builders = builders_directory(environment);

	if (context)
		return fault(error, "a Docker context is in use; set " ADDRESS_VARIABLE " instead");
	return !has_chosen_builder(builders, host ? host : ADDRESS_SCHEME ADDRESS_DEFAULT) ||
	       fault(error,
		     "buildx would forget the builder that is chosen in %s; choose it with "
		     "`docker buildx use --global`, or BUILDX_BUILDER",
		     builders);
}

static char **lines_read(const struct proxy_paths *paths)
{
	g_autoptr(GString) text = descriptor_read_at(AT_FDCWD, paths->handout, LIMIT_BYTES);

	return g_strsplit(text ? text->str : "", "\n", -1);
}

static bool line_add(const struct proxy_paths *paths, enum tag tag, const char *value)
{
	g_autofree char *escaped = g_strescape(value, NULL);
	g_autofree char *line = g_strdup_printf("%c%s\n", tag, escaped);
	AUTO_FD int fd = open(paths->handout, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
	g_autoptr(GString) text = fd >= 0 ? descriptor_read(fd, LIMIT_BYTES - strlen(line)) : NULL;

	return text && (strstr(text->str, line) || descriptor_write(fd, line, strlen(line)));
}

void handout_note_client(const struct proxy_paths *paths, char **environment)
{
	g_autofree char *contexts = context_directory(environment);
	g_autofree char *builders = builders_directory(environment);

	if (*contexts == '/')
		line_add(paths, TAG_CONTEXTS, contexts);
	if (*builders == '/')
		line_add(paths, TAG_BUILDERS, builders);
}

bool handout_begin(const struct proxy_paths *paths, char **environment, GError **error)
{
	const char *host = context_variable(environment, ADDRESS_VARIABLE);

	if (!line_add(paths, TAG_EARLIER, host ? host : ""))
		return fault_errno(error, "cannot write %s", paths->handout);
	handout_note_client(paths, environment);
	return true;
}

bool handout_find(const struct proxy_paths *paths, char **earlier)
{
	g_auto(GStrv) lines = lines_read(paths);
	bool found = lines[0] && *lines[0] == TAG_EARLIER;

	if (earlier)
		*earlier = found && lines[0][1] ? g_strcompress(lines[0] + 1) : NULL;
	return found;
}

/* Both are JSON strings, with their quotes. */
struct mending {
	char *from, *to;
};

/* The files are a job's, so no link in their directory is followed. */
static int beneath_open(int directory_fd, const char *path, int flags)
{
	return descriptor_open(directory_fd, path, flags | O_NONBLOCK | O_NOCTTY,
			       RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
}

/* In place, which keeps its owner. Padding makes it sound JSON after the one write. */
static void file_mend(int directory_fd, const char *path, const struct mending *mending)
{
	AUTO_FD int fd = beneath_open(directory_fd, path, O_RDONLY);
	g_autoptr(GString) text = fd >= 0 ? descriptor_read(fd, LIMIT_BYTES) : NULL;
	size_t before = text ? text->len : 0;

	if (!text || strlen(text->str) != before ||
	    !g_string_replace(text, mending->from, mending->to, 0))
		return;

	off_t length = (off_t)text->len;
	g_autofree char *same_file = descriptor_path(fd);
	AUTO_FD int write_fd = open(same_file, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
	while (text->len < before)
		g_string_append_c(text, ' ');

	G_GNUC_UNUSED bool done = write_fd >= 0 &&
				  descriptor_write(write_fd, text->str, text->len) &&
				  ftruncate(write_fd, length) == 0;
}

/* Mends FOLDER/ENTRY, with the suffix, for each entry. */
static void folder_mend(int directory_fd, const char *folder, const char *suffix,
			const struct mending *mending)
{
	int fd = beneath_open(directory_fd, folder, O_RDONLY | O_DIRECTORY);
	g_autoptr(DIR) entries = fd >= 0 ? fdopendir(fd) : NULL;

	for (const struct dirent *entry; entries && (entry = readdir(entries));) {
		g_autofree char *path = g_strconcat(entry->d_name, suffix, NULL);

		file_mend(fd, path, mending);
	}
}

static void default_builder_move(int directory_fd, const char *from, const char *to)
{
	AUTO_FD int fd = beneath_open(directory_fd, "defaults", O_RDONLY | O_DIRECTORY);
	g_autofree char *old_name = default_builder_file(from);
	g_autofree char *new_name = default_builder_file(to);

	if (fd >= 0)
		(void)renameat(fd, old_name, fd, new_name);
}

static char *json_spell(const char *text)
{
	g_autoptr(json_t) string = json_string(text);

	return json_dumps(string, JSON_ENCODE_ANY);
}

void handout_mend(const struct proxy_paths *paths)
{
	g_auto(GStrv) lines = lines_read(paths);
	g_autofree char *earlier = NULL;
	bool handed_out = handout_find(paths, &earlier);
	const char *host = earlier ? earlier : ADDRESS_SCHEME ADDRESS_DEFAULT;
	g_autofree char *from = json_spell(paths->address), *to = json_spell(host);
	const struct mending mending = { from, to };

	for (char **line = lines; handed_out && from && to && *line && **line; line++) {
		g_autofree char *directory = g_strcompress(*line + 1);
		AUTO_FD int fd = **line == TAG_EARLIER
					 ? -1
					 : open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

		if (fd >= 0 && **line == TAG_CONTEXTS)
			folder_mend(fd, "contexts/meta", "/meta.json", &mending);
		if (fd < 0 || **line != TAG_BUILDERS)
			continue;
		folder_mend(fd, "instances", "", &mending);
		file_mend(fd, "current", &mending);
		default_builder_move(fd, paths->address, host);
	}
}
