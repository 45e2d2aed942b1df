#include "policy/part.h"

static void part_clear(void *data)
{
	g_free(((struct part *)data)->name);
}

GArray *parts_new(void)
{
	GArray *parts = g_array_new(false, false, sizeof(struct part));

	g_array_set_clear_func(parts, part_clear);
	return parts;
}

const char *part_kind_name(const struct part *part)
{
	return part->label ? part->label : kinds[part->kind].name;
}

bool part_is_same(const struct part *one, const struct part *other)
{
	return resource_id_is_same(&one->id, &other->id);
}

gint64 part_born_ns(const struct part *part)
{
	return kinds[part->kind].id_type == ID_FILE ? part->id.file.born_ns : 0;
}

static const struct part *labelled_find(const GArray *parts, const char *label, const char *name)
{
	for (guint i = 0; i < parts->len; i++)
		if (PART_AT(parts, i)->label == label && g_str_equal(PART_AT(parts, i)->name, name))
			return PART_AT(parts, i);
	return NULL;
}

const struct part *parts_find(const GArray *parts, const char *name)
{
	return labelled_find(parts, NULL, name);
}

const struct part *parts_with(const GArray *parts, enum trait trait)
{
	for (guint i = 0; i < parts->len; i++)
		if (kind_is(PART_AT(parts, i)->kind, trait))
			return PART_AT(parts, i);
	return NULL;
}

gint64 parts_uid(const GArray *parts)
{
	const struct part *account = parts_with(parts, IS_ACCOUNT);

	return account ? account->id.account.uid : -1;
}

char *part_stamp_text(const struct part *part)
{
	return g_strdup_printf("%" G_GINT64_FORMAT ":%" G_GINT64_FORMAT ":%" G_GINT64_FORMAT,
			       part->id.stamp.number, part->id.stamp.generation,
			       part->id.stamp.revision);
}

void parts_put(GArray *parts, const struct part *part)
{
	const struct part *old = labelled_find(parts, part->label, part->name);
	struct part copy = *part;
	guint at = 0;

	copy.name = g_strdup(part->name);
	if (old)
		g_array_remove_index(parts, (guint)(old - PART_AT(parts, 0)));
	while (at < parts->len && PART_AT(parts, at)->kind <= copy.kind)
		at++;
	g_array_insert_val(parts, at, copy);
}

GArray *parts_join(const GArray *one, const GArray *other)
{
	GArray *both = parts_new();

	for (guint i = 0; i < one->len + other->len; i++)
		parts_put(both, i < one->len ? PART_AT(one, i) : PART_AT(other, i - one->len));
	return both;
}

static bool part_is_untouched(const struct part *was, const struct part *part)
{
	bool rewritten = was->id.stamp.revision && part->id.stamp.revision &&
			 was->id.stamp.revision != part->id.stamp.revision;

	return part_is_same(was, part) && !rewritten;
}

static const struct part *first_unlike(const GArray *earlier, const GArray *now,
				       bool (*alike)(const struct part *, const struct part *))
{
	for (guint i = 0; i < now->len; i++) {
		const struct part *part = PART_AT(now, i);
		const struct part *was = parts_find(earlier, part->name);

		if (!was || !alike(was, part))
			return part;
	}
	return NULL;
}

const struct part *parts_changed(const GArray *earlier, const GArray *now)
{
	return first_unlike(earlier, now, part_is_untouched);
}

const struct part *parts_replaced(const GArray *earlier, const GArray *now)
{
	return first_unlike(earlier, now, part_is_same);
}

const struct part *parts_other_home(const GArray *earlier, const GArray *now)
{
	const struct part *home = parts_with(now, IS_USER_DATA);
	const struct part *was = parts_with(earlier, IS_USER_DATA);

	return home && was && !part_is_same(home, was) ? home : NULL;
}

bool parts_overlap(const GArray *one, const GArray *other)
{
	for (guint i = 0; i < one->len; i++) {
		const struct part *part = PART_AT(one, i);
		const struct part *match = parts_find(other, part->name);

		if (!kind_is(part->kind, IS_ACCOUNT) && match && part_is_same(part, match))
			return true;
	}
	return false;
}

char *parts_format(const GArray *parts)
{
	GString *text = g_string_new(NULL);

	for (guint i = 0; i < parts->len; i++) {
		const struct part *part = PART_AT(parts, i);
		g_autofree char *name = g_strescape(part->name, NULL);

		g_string_append_printf(text,
				       "%s %" G_GINT64_FORMAT " %" G_GINT64_FORMAT
				       " %" G_GINT64_FORMAT " %s\n",
				       kinds[part->kind].name, part->id.stamp.number,
				       part->id.stamp.generation, part->id.stamp.revision, name);
	}
	return g_string_free(text, false);
}

static bool number_parse(const char *text, gint64 *number)
{
	return g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, number, NULL);
}

static bool part_parse(const char *line, GArray *parts)
{
	g_auto(GStrv) fields = g_strsplit(line, " ", 5);
	struct part part = { 0 };

	if (g_strv_length(fields) != 5)
		return false;
	part.kind = kind_named(fields[0]);
	if (part.kind == PART_KIND_COUNT || !number_parse(fields[1], &part.id.stamp.number) ||
	    !number_parse(fields[2], &part.id.stamp.generation) ||
	    !number_parse(fields[3], &part.id.stamp.revision))
		return false;
	part.name = g_strcompress(fields[4]);
	g_array_append_val(parts, part);
	return true;
}

GArray *parts_parse(const char *text)
{
	g_autoptr(GArray) parts = parts_new();
	g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);

	for (char **line = lines; *line; line++)
		if (**line && !part_parse(*line, parts))
			return NULL;
	return g_steal_pointer(&parts);
}
