#include "probes/listing.h"

#include "policy/base/fault.h"
#include "policy/base/text.h"

#define BOM "\xef\xbb\xbf"
#define WORD_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-"
#define QUOTE_BYTES 200
#define BLANKS " \t\v\f\n"
#define SEPARATORS BLANKS ":=,;\"'/|{}"

struct listing *listing_new(void)
{
	struct listing *listing = g_new0(struct listing, 1);

	listing->ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	listing->words = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	listing->fields = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return listing;
}

void listing_free(struct listing *listing)
{
	g_hash_table_unref(listing->ids);
	g_hash_table_unref(listing->words);
	g_hash_table_unref(listing->fields);
	g_free(listing->unchecked_line);
	g_free(listing);
}

void listing_forget_text(struct listing *listing)
{
	g_hash_table_remove_all(listing->words);
	g_hash_table_remove_all(listing->fields);
}

static const char *skip_range(const char *at, char lowest, char highest, size_t most)
{
	for (; most > 0 && *at >= lowest && *at <= highest; most--)
		at++;
	return at;
}

/* Skips the ECMA-48 sequence after an ESC. None reaches past its line, so none hides a row. */
static const char *escape_skip(const char *at)
{
	if (*at == '[')
		return skip_range(skip_range(at + 1, ' ', '?', G_MAXSIZE), '@', '~', 1);
	if (*at == ']') {
		const char *end = at + strcspn(at, "\a\x1b\r\n");

		return *end == '\a' ? end + 1 : *end == '\x1b' ? end : at + 1;
	}
	return skip_range(skip_range(at, ' ', '/', G_MAXSIZE), '0', '~', 1);
}

/* Drops a BOM and colour codes, and makes every line end a plain newline. */
static void decoration_strip(GString *text)
{
	const char *from = text->str + (g_str_has_prefix(text->str, BOM) ? strlen(BOM) : 0);
	char *to = text->str;

	while (*from) {
		char byte = *from++;

		if (byte == '\x1b')
			from = escape_skip(from);
		else if (byte != '\r')
			*to++ = byte;
		else if (*from != '\n')
			*to++ = '\n';
	}
	g_string_truncate(text, (gsize)(to - text->str));
}

/* Sets *group to group 1, or to NULL. A regex that gives up is an error, never a miss. */
static bool capture(const GRegex *regex, const char *line, char **group, GError **error)
{
	g_autoptr(GMatchInfo) match = NULL;
	GError *cause = NULL;

	*group = g_regex_match_full(regex, line, -1, 0, 0, &match, &cause)
			 ? g_match_info_fetch(match, 1)
			 : NULL;
	if (cause)
		g_propagate_error(error, cause);
	return !cause;
}

static bool name_add(GHashTable *set, char *name, GError **error)
{
	g_hash_table_add(set, name);
	return g_hash_table_size(set) <= LISTING_LIMIT_NAMES ||
	       fault(error, "its answer has more than the limit of %d names", LISTING_LIMIT_NAMES);
}

static bool words_add(GHashTable *words, const char *text, GError **error)
{
	while (*(text += strcspn(text, WORD_CHARACTERS))) {
		size_t length = strspn(text, WORD_CHARACTERS);

		if (!name_add(words, g_strndup(text, length), error))
			return false;
		text += length;
	}
	return true;
}

static void fields_add(GHashTable *fields, const char *text)
{
	while (*(text += strspn(text, SEPARATORS)) &&
	       g_hash_table_size(fields) < LISTING_LIMIT_NAMES) {
		size_t length = strcspn(text, SEPARATORS);
		bool ends_sentence =
			length > 1 && text[length - 1] == '.' && text[length - 2] != '.';

		g_hash_table_add(fields, g_strndup(text, length - ends_sentence));
		text += length;
	}
}

static bool row_read(const struct probe *probe, const char *line, GHashTable *ids, GError **error)
{
	g_autofree char *id = NULL;

	if (!probe->match) {
		line += strspn(line, BLANKS);
		id = g_strndup(line, strcspn(line, BLANKS));
	} else if (!capture(probe->match, line, &id, error)) {
		return false;
	}
	return !id || !*g_strstrip(id) || name_add(ids, g_steal_pointer(&id), error);
}

/* Reads up to the total, which it hands back if there is one. */
static bool rows_read(const struct probe *probe, char *text, GHashTable *ids, char **total,
		      GError **error)
{
	for (char *line; !*total && (line = strsep(&text, "\n"));) {
		if (!*line)
			continue;
		if (probe->total && !capture(probe->total, line, total, error))
			return false;
		if (!*total && !row_read(probe, line, ids, error))
			return false;
	}
	return true;
}

static bool means_nobody(const struct probe *probe, const GString *text)
{
	size_t start = strspn(text->str, BLANKS), end = text->len;

	while (end > start && g_ascii_isspace(text->str[end - 1]))
		end--;
	return probe->empty && g_regex_match_full(probe->empty, text->str + start,
						  (gssize)(end - start), 0, 0, NULL, NULL);
}

static char *first_line(const char *text)
{
	text += strspn(text, BLANKS);
	return g_strchomp(g_strndup(text, MIN(strcspn(text, "\n"), QUOTE_BYTES)));
}

bool listing_read(const struct probe *probe, GString *text, struct listing *listing, GError **error)
{
	g_autofree char *total = NULL;
	guint64 counted = 0;

	if (strlen(text->str) != text->len)
		return fault(error, "its answer has NUL bytes; have it print lines of UTF-8");
	decoration_strip(text);
	if (!probe->total && !words_add(listing->words, text->str, error))
		return false;
	if (means_nobody(probe, text)) {
		listing_forget_text(listing);
		return true;
	}

	if (!probe->total)
		fields_add(listing->fields, text->str);
	if (!probe->match && !probe->total)
		listing->unchecked_line = first_line(text->str);

	g_autofree char *quote = text_excerpt(text);
	if (!rows_read(probe, text->str, listing->ids, &total, error))
		return false;

	guint found = g_hash_table_size(listing->ids);
	if (found == 0)
		return fault(error,
			     "no id in its answer, \"%s\"; check `match`, or set `empty` if that "
			     "means no agents",
			     quote);
	if (probe->total && !total)
		return fault(error, "no line matches `total`, so its answer may be cut short");
	if (total && (!g_ascii_string_to_unsigned(total, 10, 0, G_MAXUINT, &counted, NULL) ||
		      counted != found))
		return fault(error, "it lists %u agent%s but counts %.40s", found,
			     text_plural(found), total);
	return true;
}

bool listing_mentions(const struct listing *listing, const char *name)
{
	bool any = false;

	/* A name with other characters, such as a.b, counts as mentioned if all its words are. */
	while (*(name += strcspn(name, WORD_CHARACTERS))) {
		g_autofree char *word = g_strndup(name, strspn(name, WORD_CHARACTERS));

		if (!g_hash_table_contains(listing->words, word))
			return false;
		any = true;
		name += strlen(word);
	}
	return any;
}
