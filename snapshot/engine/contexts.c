#include "snapshot/engine/contexts.h"

#include "policy/base/descriptor.h"
#include "snapshot/engine/api.h"

#include <fcntl.h>

const char *context_variable(char **environment, const char *name)
{
	const char *value = g_environ_getenv(environment, name);

	return value && *value ? value : NULL;
}

char *context_directory(char **environment)
{
	const char *directory = context_variable(environment, CONTEXT_CONFIG_VARIABLE);
	const char *home = context_variable(environment, "HOME");

	return directory ? g_strdup(directory)
			 : g_build_filename(home ? home : g_get_home_dir(), ".docker", NULL);
}

json_t *context_file_read(const char *directory, const char *name)
{
	g_autofree char *path = g_build_filename(directory, name, NULL);
	g_autoptr(GString) text =
		g_file_test(path, G_FILE_TEST_IS_REGULAR)
			? descriptor_read_at(AT_FDCWD, path, CONTEXT_FILE_LIMIT_BYTES)
			: NULL;

	/* As a client does, it reads the first value, and skips a byte order mark. */
	if (text && g_str_has_prefix(text->str, "\xef\xbb\xbf"))
		g_string_erase(text, 0, 3);
	return api_parse(text, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL);
}

char *context_chosen(char **environment)
{
	const char *chosen = context_variable(environment, CONTEXT_VARIABLE);
	g_autofree char *directory = context_directory(environment);
	g_autoptr(json_t) config = chosen ? NULL : context_file_read(directory, "config.json");

	if (!chosen)
		chosen = api_text(config, "currentContext");
	return *chosen && !g_str_equal(chosen, "default") ? g_strdup(chosen) : NULL;
}

char *context_host(char **environment, const char *name)
{
	g_autofree char *directory = context_directory(environment);
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
	g_autofree char *file = g_build_filename("contexts/meta", digest, "meta.json", NULL);
	g_autoptr(json_t) meta = context_file_read(directory, file);

	return g_strdup(api_text(api_member(api_member(meta, "Endpoints"), "docker"), "Host"));
}
