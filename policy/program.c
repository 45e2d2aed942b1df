#include "policy/program.h"

/* The kernel cuts a process's name to this. */
#define NAME_BYTES 15
#define DIGEST_DIGITS 24

static const char *const shells[] = { "sh", "ash", "bash", "dash", "ksh", "zsh", NULL };
static const char *const interpreters[] = { "python", "pypy",	"perl",	 "ruby", "php",
					    "node",   "nodejs", "java",	 "deno", "dotnet",
					    "mono",   "lua",	"tclsh", "bun",	 NULL };
static const char *const tools[] = { "sleep", "tail",  "cat",	 "tee",	    "timeout",
				     "sudo",  "su",    "env",	 "runuser", "flock",
				     "xargs", "make",  "git",	 "ssh",	    "curl",
				     "nc",    "socat", "strace", "busybox", NULL };
/* Options of those interpreters whose value is the next word. */
static const char *const valued_options[] = { "-cp", "-classpath", "--class-path", "-o", "-W",
					      "-X",  "-I",	   "-r",	   NULL };

/* "python3.11" gives "python", and "app-1.2.jar" "app-jar". */
static char *version_strip(const char *name, size_t length)
{
	GString *plain = g_string_new(NULL);

	for (size_t i = 0; i < length && name[i]; i++)
		if (!g_ascii_isdigit(name[i]) && name[i] != '.')
			g_string_append_c(plain, name[i]);
	return g_string_free(plain, false);
}

static bool is_one_of(const char *name, const char *const *names)
{
	g_autofree char *plain = version_strip(name, NAME_BYTES);

	return g_strv_contains(names, plain);
}

bool program_needs_words(const char *name)
{
	return is_one_of(name, shells) || is_one_of(name, interpreters) || is_one_of(name, tools);
}

static char *digest_of(const char *text)
{
	char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);

	digest[DIGEST_DIGITS] = '\0';
	return digest;
}

/* Cut as the kernel would, so that `./serve.sh` and `bash serve.sh` are the same. */
static char *identity_of_path(const char *path, size_t length)
{
	const char *slash = strrchr(path, '/');
	g_autofree char *plain = version_strip(slash ? slash + 1 : path, length);

	return digest_of(plain);
}

static char *script_identity(const char *name, char *const *words)
{
	char *const *word = words[0] ? words + 1 : words;

	while (*word && **word == '-')
		word += word[1] && g_strv_contains(valued_options, *word) ? 2 : 1;
	if (!*word)
		return NULL;
	/* A program that is given as text. */
	if (strpbrk(*word, " \n"))
		return digest_of(*word);
	/* Java's classes differ only at their ends. */
	return identity_of_path(*word, g_str_equal(name, "java") ? G_MAXSIZE : NAME_BYTES);
}

char *program_identity(const char *name, char *const *words)
{
	if (is_one_of(name, shells) || is_one_of(name, interpreters))
		return script_identity(name, words);
	if (!is_one_of(name, tools))
		return identity_of_path(name, NAME_BYTES);

	g_autofree char *line = g_strjoinv("\n", (char **)words);
	return digest_of(line);
}

GPtrArray *program_identities_ahead(const char *name, char *const *words)
{
	GPtrArray *identities = g_ptr_array_new_with_free_func(g_free);

	for (guint i = 1; is_one_of(name, shells) && words[0] && words[i]; i++) {
		g_auto(GStrv) pieces = g_strsplit_set(words[i], " \t\n;&|()'\"", -1);

		for (char **piece = pieces; *piece; piece++)
			if (g_ascii_isalpha(**piece) || strchr(*piece, '/'))
				g_ptr_array_add(identities, identity_of_path(*piece, NAME_BYTES));
	}
	return identities;
}
