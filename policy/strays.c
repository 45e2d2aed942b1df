#include "policy/strays.h"

#include "policy/base/fault.h"

static bool is_stray(enum part_kind kind)
{
	return kind < PART_KIND_COUNT && kinds[kind].role == ROLE_STRAY;
}

#define ALL "all"

/* With NULL, every one. */
static char *kinds_join(const char *const *chosen, const char *separator)
{
	bool all = chosen && g_strv_contains(chosen, ALL);
	GString *text = g_string_new(NULL);

	for (enum part_kind kind = 0; kind < PART_KIND_COUNT; kind++)
		if (is_stray(kind) && (!chosen || g_strv_contains(chosen, kinds[kind].name) ||
				       (all && !kind_is(kind, IS_ENGINES))))
			g_string_append_printf(text, "%s%s", text->len ? separator : "",
					       kinds[kind].name);
	if (all)
		g_string_append_printf(text, "%s" ALL, separator);
	return g_string_free(text, text->len == 0);
}

bool strays_parse(const char *typed, char **kinds_text, GError **error)
{
	g_auto(GStrv) words = g_strsplit_set(typed, ", \t", -1);
	const char *const *chosen = (const char *const *)words;
	g_autofree char *known = kinds_join(NULL, ", ");

	*kinds_text = NULL;
	if (g_str_equal(typed, "none"))
		return true;
	for (char **word = words; *word; word++)
		if (**word && !g_str_equal(*word, ALL) && !is_stray(kind_named(*word)))
			return fault(
				error,
				"\"%.40s\" is no kind of stray; write all, none, or some of %s",
				*word, known);
	*kinds_text = kinds_join(chosen, ",");
	return *kinds_text || fault(error, "write all, none, or some of %s", known);
}

static bool has_word(const char *kinds_text, const char *word)
{
	g_auto(GStrv) words = g_strsplit(kinds_text ? kinds_text : "", ",", -1);

	return g_strv_contains((const char *const *)words, word);
}

bool strays_include(const char *kinds_text, enum part_kind kind)
{
	return is_stray(kind) && has_word(kinds_text, kinds[kind].name);
}

bool strays_look_at(const char *kinds_text, enum part_kind kind)
{
	return strays_include(kinds_text, kind) || (is_stray(kind) && has_word(kinds_text, ALL));
}

bool strays_name_engines(const char *kinds_text)
{
	for (enum part_kind kind = 0; kind < PART_KIND_COUNT; kind++)
		if (kind_is(kind, IS_ENGINES) && strays_include(kinds_text, kind))
			return true;
	return false;
}

char *stray_id(enum part_kind kind, const char *key)
{
	return g_strconcat(kinds[kind].name, ":", key, NULL);
}

enum part_kind stray_kind_of(const char *id)
{
	g_autofree char *name = g_strndup(id, strcspn(id, ":"));

	return strchr(id, ':') && is_stray(kind_named(name)) ? kind_named(name) : PART_KIND_COUNT;
}

char *stray_glob_parse(const char *typed, GError **error)
{
	enum part_kind kind = stray_kind_of(typed);
	g_autofree char *known = kinds_join(NULL, ", ");

	if (kind == PART_KIND_COUNT) {
		fault(error, "write KIND:GLOB, where KIND is one of %s", known);
		return NULL;
	}

	g_autofree char *glob = g_strstrip(g_strdup(strchr(typed, ':') + 1));
	for (size_t end = strlen(glob); end > 1 && glob[end - 1] == '/';)
		glob[--end] = '\0';
	if (*glob &&
	    !g_regex_match_simple("^[\\^~\"']|[${|]|\\\\[dwS]|[-_/]\\.[*+]", glob, G_REGEX_RAW, 0))
		return stray_id(kind, glob);
	fault(error,
	      "this protects nothing: it takes one glob, not a regex, a list or a variable; "
	      "write it like %s:cache-*",
	      kinds[kind].name);
	return NULL;
}
