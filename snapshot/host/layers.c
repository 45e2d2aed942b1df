#include "snapshot/host/layers.h"

#include <glib.h>
#include <stdbool.h>

static const struct {
	const char *prefix;
	bool has_escapes; /* of overlayfs, under those of the mount table */
	bool is_list;
} keys[] = {
	{ "lowerdir=", true, true },	{ "upperdir=", true, false },  { "workdir=", true, false },
	{ "lowerdir+=", false, false }, { "datadir+=", false, false },
};

static void value_split(const char *value, bool has_escapes, bool is_list, GPtrArray *layers)
{
	g_autoptr(GString) layer = g_string_new(NULL);

	for (const char *at = value;; at++) {
		if (has_escapes && at[0] == '\\' && at[1]) {
			g_string_append_c(layer, *++at);
		} else if (*at && !(is_list && *at == ':')) {
			g_string_append_c(layer, *at);
		} else {
			/* "::" sets off the data layers. */
			if (layer->len > 0)
				g_ptr_array_add(layers, g_strdup(layer->str));
			g_string_truncate(layer, 0);
		}
		if (!*at)
			return;
	}
}

char **layers_parse(const char *options)
{
	g_auto(GStrv) items = g_strsplit(options, ",", -1);
	GPtrArray *layers = g_ptr_array_new();

	for (char **item = items; *item; item++) {
		for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
			if (!g_str_has_prefix(*item, keys[i].prefix))
				continue;
			g_autofree char *value = g_strcompress(*item + strlen(keys[i].prefix));
			value_split(value, keys[i].has_escapes, keys[i].is_list, layers);
		}
	}
	g_ptr_array_add(layers, NULL);
	return (char **)g_ptr_array_free(layers, false);
}

static void start_try(const struct mount_view *view, const char *start, char **layers,
		      GPtrArray *found)
{
	guint before = found->len;

	for (char **layer = layers; *layer; layer++) {
		if (g_path_is_absolute(*layer))
			continue;

		g_autofree char *path = g_build_filename(start, *layer, NULL);
		char *real = mount_view_resolve(view, path);
		g_ptr_array_add(found, real);
		/* "." is found from anywhere. */
		if (!(*layer)[strspn(*layer, "./")] || !mount_view_may_have(view, real)) {
			g_ptr_array_set_size(found, (gint)before);
			return;
		}
	}
}

GPtrArray *layers_guess(const struct mount_view *view, const char *target, char **layers)
{
	GPtrArray *found = g_ptr_array_new_with_free_func(g_free);

	for (const char *slash = strchr(target, '/'); slash; slash = strchr(slash + 1, '/')) {
		g_autofree char *start = g_strndup(target, (gsize)(slash - target) + 1);

		start_try(view, start, layers, found);
	}
	return found;
}
