#include "policy/protect.h"

#include "policy/base/fault.h"
#include "policy/strays.h"

#define NAME_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-"
#define BRACKET "\\[[!^]?\\]?(?:\\[:\\w+:\\]|[^]])*+\\]"
/* Put before a regex, this keeps it out of a glob's brackets. */
#define OUTSIDE_BRACKETS BRACKET "(*SKIP)(*FAIL)|"

struct rewrite {
	const char *from, *to;
};

/* Each step keeps or widens what the line covers. */
static const struct rewrite to_glob[] = {
	{ "(?<=.)#.*|^[~=]+|[.:]$|[`<>]|\\(\\?i\\)|\\\\b", "" },
	{ "^(?:\\^|\\\\A)(.*)(?:\\$|\\\\[zZ])$", "\\1" },
	{ "^(?:\\^|\\\\A)(.*)", "\\1*" },
	{ "(.*)(?:\\$|\\\\[zZ])$", "*\\1" },
	{ "\\([^()]*\\)[?*+]|(?:\\\\[dwS]|\\])\\K\\?", "*" },
	{ "[?*+@]?\\((?:\\?:)?|\\)", "" },
	{ "(?:\\\\[dwS]|(?<!\\\\)\\.)\\*\\??|(?<!\\\\)\\.\\+\\??|\\\\?[*+]|%", "*" },
	{ "\\\\d", "[0-9]" },
	{ "\\\\[wS?]", "?" },
	{ "\\\\([.-])", "\\1" },
	{ "\\*+", "*" },
};

static bool has(const char *text, const char *regex)
{
	return g_regex_match_simple(regex, text, G_REGEX_RAW, 0);
}

static char *rewritten(const char *text, const struct rewrite *steps, size_t count)
{
	char *result = g_strdup(text);

	for (size_t i = 0; i < count; i++) {
		g_autoptr(GRegex) regex = g_regex_new(steps[i].from, G_REGEX_RAW, 0, NULL);
		char *next = g_regex_replace(regex, result, -1, 0, steps[i].to, 0, NULL);

		if (next) {
			g_free(result);
			result = next;
		}
	}
	return result;
}

/* The glob with `filler` for each wildcard and bracket, and without its escapes. */
static char *sample_of(const char *glob, const char *filler)
{
	const struct rewrite step = { "\\\\(.)(*SKIP)(*FAIL)|" BRACKET "|[*?]", filler };
	const struct rewrite steps[] = { step, { "\\\\(.)", "\\1" } };

	return strpbrk(glob, "*?[\\") ? rewritten(glob, steps, G_N_ELEMENTS(steps))
				      : g_strdup(glob);
}

/* Whether a few tries find an id or an account name of the scope that the glob stands for. */
static bool fits(const struct scope *scope, const char *glob)
{
	static const char *const fillers[] = { "a", "0", "A", "" };

	for (size_t i = 0; i < G_N_ELEMENTS(fillers); i++) {
		g_autofree char *sample = sample_of(glob, fillers[i]);
		g_autofree char *id = scope_resolve(scope, sample);

		if (id)
			return true;
	}
	return false;
}

/* Whether it asks for a character that names seldom have. */
static bool is_odd(const char *glob)
{
	g_autofree char *sample = sample_of(glob, "a");

	return sample[strspn(sample, NAME_CHARACTERS)] != '\0';
}

/* The id in a path at or below a part, or else the last component. */
static char *name_in_path(const struct scope *scope, const char *path)
{
	for (guint i = 0; i < scope->patterns->len; i++) {
		const struct pattern *pattern = scope->patterns->pdata[i];
		g_autofree char *above = g_strconcat(pattern->directory, "/", NULL);

		if (!pattern->directory || !g_str_has_prefix(path, above))
			continue;
		const char *rest = path + strlen(above);
		g_autofree char *entry = g_strndup(rest, strcspn(rest, "/"));
		char *id = NULL;

		if (scope_match_entry(scope, pattern->directory, entry, &id))
			return id;
	}
	return g_path_get_basename(path);
}

/* NULL where there is no telling. */
static char *glob_meant(const struct scope *scope, const char *line)
{
	g_autofree char *name = strchr(line, '/') ? name_in_path(scope, line) : g_strdup(line);
	g_autofree char *glob = rewritten(name, to_glob, G_N_ELEMENTS(to_glob));

	return *glob && !is_odd(glob) ? g_steal_pointer(&glob) : NULL;
}

/* The name of an agent's file or unit, or a regex's dot, where no id is spelt so. */
static void misfit_readings_add(const struct scope *scope, const char *line, GPtrArray *globs)
{
	const char *dot = strrchr(line, '.');
	bool ends_sentence = has(line, "[[:alnum:]]\\.$");
	char *readings[] = { dot ? g_strndup(line, (gsize)(dot - line)) : NULL,
			     dot && !ends_sentence ? g_strdelimit(g_strdup(line), ".", '?')
						   : NULL };

	for (size_t i = 0; i < G_N_ELEMENTS(readings); i++)
		if (readings[i] && fits(scope, readings[i]))
			g_ptr_array_add(globs, readings[i]);
		else
			g_free(readings[i]);
	for (guint i = 0; i < scope->patterns->len; i++) {
		char *id = scope_match(scope, scope->patterns->pdata[i], line);

		if (id)
			g_ptr_array_add(globs, id);
	}
}

/* A dot may be meant, if only for another scope, so such a line is never refused. */
static void second_readings_add(const struct scope *scope, const char *line, GPtrArray *globs)
{
	bool misspelt = has(line, OUTSIDE_BRACKETS "\\\\[dwSAb]|(?:^|[-_])\\.[*+]|.[-_].*\\$$") ||
			(has(line, "\\.(?:\\*|$)") && !fits(scope, line));
	char *meant = misspelt ? glob_meant(scope, line) : NULL;

	if (meant)
		g_ptr_array_add(globs, meant);
	if (!fits(scope, line) && !has(line, "\\.[*+]"))
		misfit_readings_add(scope, line, globs);
	/* A list of one, as YAML writes it. */
	if (has(line, "^\\[\\w[\\w*-]{3,}\\]$"))
		g_ptr_array_add(globs, g_strndup(line + 1, strlen(line) - 2));
}

/* Spares a long list of names the regexes above. */
static bool is_plain(const struct scope *scope, const char *line)
{
	bool is_name = !line[strspn(line, NAME_CHARACTERS)];
	g_autofree char *id = is_name ? scope_resolve(scope, line) : NULL;

	return id || !line[strspn(line, G_CSET_a_2_z G_CSET_DIGITS "_*?-")];
}

bool protect_interpret(const struct scope *scope, const char *line, GPtrArray *globs,
		       GError **error)
{
	if (is_plain(scope, line))
		return true;
	if (stray_kind_of(line) != PART_KIND_COUNT) {
		char *glob = stray_glob_parse(line, error);

		if (glob)
			g_ptr_array_add(globs, glob);
		return glob;
	}
	if (line[0] != '^' && (!is_odd(line) || fits(scope, line))) {
		second_readings_add(scope, line, globs);
		return true;
	}

	char *meant = glob_meant(scope, line);
	if (meant)
		g_ptr_array_add(globs, meant);
	return fault(error,
		     "this protects nothing: it takes a glob for ids or account names, not a "
		     "regex, a path or a variable; write %sprotect = %s",
		     meant ? "" : "one on each line, like ", meant ? meant : "demo-*");
}
