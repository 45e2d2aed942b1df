/*
 * An answer that is believed has ids or is the empty one, and has as many as it counts. Colour
 * and CRLF change nothing, and no bytes that come before a row can hide it.
 */
#include "probes/listing.h"
#include "tests/fuzz/fuzz.h"

#define PROBES \
	"[probe plain]\ncommand = :\n" \
	"[probe matched]\ncommand = :\nmatch = ^  ([a-z0-9-]+)\\s\n" \
	"[probe counted]\ncommand = :\nmatch = ^  ([a-z0-9-]+)\\s\ntotal = ^Total: (\\d+) " \
	"agents\n" \
	"empty = No agents found\\.\n"

/* NULL if it is not believed. */
static struct listing *listing_try(const struct probe *probe, const GString *text)
{
	g_autoptr(GString) copy = g_string_new_len(text->str, (gssize)text->len);
	g_autoptr(Listing) listing = listing_new();
	g_autoptr(GError) error = NULL;
	bool whole = listing_read(probe, copy, listing, &error);

	g_assert(whole == !error);
	return whole ? g_steal_pointer(&listing) : NULL;
}

static void belief_check(const struct probe *probe, const GString *text, struct listing *listing)
{
	guint ids = g_hash_table_size(listing->ids);
	g_autofree char *total = g_strdup_printf("Total: 0*%u agents", ids);

	g_assert(strlen(text->str) == text->len && !g_hash_table_contains(listing->ids, ""));
	g_assert(ids > 0 || probe->empty);
	if (probe->total && !strchr(text->str, '\x1b'))
		g_assert(g_regex_match_simple(ids ? total : "No agents found", text->str,
					      G_REGEX_RAW, 0));
}

static void decoration_check(const struct probe *probe, const GString *text,
			     const struct listing *plain)
{
	g_autoptr(GString) decorated = g_string_new_len(text->str, (gssize)text->len);

	/* Decoration on top of decoration may spell something else. */
	if (strpbrk(text->str, "\x1b\r\xef"))
		return;
	g_string_replace(decorated, " ", "\x1b[1;32m ", 0);
	g_string_replace(decorated, "\n", "\x1b[0m\r\n", 0);
	g_string_prepend(decorated, "\xef\xbb\xbf");

	g_autoptr(Listing) listing = listing_try(probe, decorated);
	g_assert(!plain == !listing);
	if (!listing)
		return;

	g_autoptr(GList) ids = g_hash_table_get_keys(plain->ids);
	g_assert(g_hash_table_size(listing->ids) == g_hash_table_size(plain->ids));
	for (const GList *id = ids; id; id = id->next)
		g_assert(g_hash_table_contains(listing->ids, id->data));
}

static void last_row_check(const struct probe *probe, const GString *text, bool was_whole)
{
	g_autoptr(GString) longer = g_string_new_len(text->str, (gssize)text->len);
	g_autoptr(Listing) listing = listing_try(probe, g_string_append(longer, "\n  tenant up\n"));

	/* Only a total may end the reading, and then the answer was whole without the row. */
	g_assert(!listing || g_hash_table_contains(listing->ids, "tenant") ||
		 (probe->total && was_whole && g_hash_table_size(listing->ids) > 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct config *config;
	g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);

	if (!config)
		config = config_recall("f", PROBES, NULL);
	for (guint i = 0; i < config->probes->len; i++) {
		const struct probe *probe = config->probes->pdata[i];
		g_autoptr(Listing) listing = listing_try(probe, text);

		if (listing)
			belief_check(probe, text, listing);
		decoration_check(probe, text, listing);
		last_row_check(probe, text, listing != NULL);
	}
	return 0;
}
