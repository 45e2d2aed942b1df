#include "snapshot/host/live_config.h"

#include "policy/base/fault.h"

struct live_config *live_config_new_bare(void)
{
	struct live_config *live = g_new0(struct live_config, 1);

	live->guests = config_files_new();
	live->texts = config_files_new();
	live->earlier = config_files_new();
	live->accepted = g_ptr_array_new_with_free_func(g_free);
	live->config = config_new();
	return live;
}

static void accepted_add(struct live_config *live, const struct config_file *file)
{
	if (file && file->text)
		g_ptr_array_add(live->accepted, g_strdup(file->text));
}

static void guest_add(struct live_config *live, const struct config_file *guest)
{
	accepted_add(live, guest);
	if (!guest || !guest->path || g_strcmp0(guest->path, live->main_file.path) == 0)
		return;
	for (guint i = 0; i < live->guests->len; i++)
		if (g_str_equal(CONFIG_FILE_AT(live->guests, i)->path, guest->path))
			return;

	struct config_file copy = config_file_copy(guest);
	g_array_append_val(live->guests, copy);
}

/* Takes the moment. */
static struct live_config *live_config_start(struct live_config *live, GError **error)
{
	g_autoptr(LiveConfig) taken = live;
	bool changed = false;

	return live_config_refresh(taken, &changed, error) ? g_steal_pointer(&taken) : NULL;
}

struct live_config *live_config_new(const struct config_file *main_file,
				    const struct config_file *guest, GError **error)
{
	struct live_config *live = live_config_new_bare();

	live->main_file = config_file_copy(main_file);
	guest_add(live, guest);
	return live_config_start(live, error);
}

struct live_config *live_config_recall(const struct config_file *recorded,
				       const struct config_file *asked,
				       const struct config_file *callers, bool by_operator,
				       GError **error)
{
	struct live_config *live = live_config_new_bare();

	live->main_file = config_file_copy(recorded);
	live->main_is_private = !(by_operator && g_strcmp0(recorded->path, callers->path) == 0) &&
				g_strcmp0(recorded->path, CONFIG_DEFAULT_PATH) != 0;
	accepted_add(live, recorded);
	guest_add(live, callers);
	guest_add(live, asked);
	return live_config_start(live, error);
}

void live_config_free(struct live_config *live)
{
	config_file_clear(&live->main_file);
	g_array_unref(live->guests);
	g_array_unref(live->texts);
	g_array_unref(live->earlier);
	g_ptr_array_unref(live->accepted);
	config_free(live->config);
	g_free(live);
}

static bool text_add(GArray *texts, const struct config_file *earlier, GError **error)
{
	struct config_file now = { 0 };

	if (!config_file_reread(earlier, &now, error))
		return false;
	g_array_append_val(texts, now);
	return true;
}

/* The main file, which may be empty, and then the guests. */
static bool mains_read(const struct live_config *live, GArray *texts, GError **error)
{
	if (!text_add(texts, &live->main_file, error))
		return false;
	if (live->main_is_private &&
	    g_strcmp0(CONFIG_FILE_AT(texts, 0)->text, live->main_file.text) != 0) {
		struct config_file recorded = config_file_copy(&live->main_file);

		g_array_append_val(texts, recorded);
	}
	for (guint i = 0; i < live->guests->len; i++)
		if (!text_add(texts, CONFIG_FILE_AT(live->guests, i), error))
			return false;
	return true;
}

void live_config_recall_drop_in(struct live_config *live, const char *path, const char *text)
{
	const struct config_file earlier = { g_strdup(path), g_strdup(text), 0 };

	accepted_add(live, &earlier);
	g_array_append_val(live->earlier, earlier);
}

static bool texts_include(const GArray *texts, const struct config_file *file)
{
	for (guint i = 0; i < texts->len; i++)
		if (g_strcmp0(CONFIG_FILE_AT(texts, i)->path, file->path) == 0 &&
		    g_strcmp0(CONFIG_FILE_AT(texts, i)->text, file->text) == 0)
			return true;
	return false;
}

/* Beside the present text, which may be whole and meant: more probes and lines only keep more. */
static void earlier_texts_add(const GArray *earlier, GArray *texts, guint mains)
{
	for (guint i = mains; i < texts->len; i++) {
		for (guint e = 0; e < earlier->len; e++) {
			const struct config_file *was = CONFIG_FILE_AT(earlier, e);

			if (g_strcmp0(was->path, CONFIG_FILE_AT(texts, i)->path) == 0 &&
			    config_file_is_cut(CONFIG_FILE_AT(texts, i), was->text) &&
			    !texts_include(texts, was)) {
				struct config_file copy = config_file_copy(was);

				g_array_append_val(texts, copy);
			}
		}
	}
}

static bool texts_equal(const GArray *one, const GArray *other)
{
	bool equal = one->len == other->len;

	for (guint i = 0; equal && i < one->len; i++)
		equal = g_strcmp0(CONFIG_FILE_AT(one, i)->text, CONFIG_FILE_AT(other, i)->text) ==
			0;
	return equal;
}

static struct config *texts_parse(const GArray *texts, guint mains, GPtrArray *accepted,
				  GError **error)
{
	g_autoptr(Config) config = config_new();

	for (guint i = 0; i < texts->len; i++) {
		const struct config_file *file = CONFIG_FILE_AT(texts, i);
		enum config_role role = i == 0	    ? CONFIG_MAIN
					: i < mains ? CONFIG_GUEST
						    : CONFIG_DROP_IN;

		if (!file->path)
			continue;
		bool known =
			g_ptr_array_find_with_equal_func(accepted, file->text, g_str_equal, NULL);
		if (!(known ? config_parse_recorded : config_parse)(
			    config, role, file->path, file->text, strlen(file->text), error))
			return NULL;
	}
	return g_steal_pointer(&config);
}

bool live_config_refresh(struct live_config *live, bool *changed, GError **error)
{
	g_autoptr(GArray) texts = config_files_new();

	if (!mains_read(live, texts, error))
		return false;

	guint mains = texts->len;
	if (!config_files_add_drop_ins(texts, error))
		return false;
	earlier_texts_add(live->texts, texts, mains);
	earlier_texts_add(live->earlier, texts, mains);
	*changed = !texts_equal(texts, live->texts);
	if (!*changed)
		return true;

	struct config *config = texts_parse(texts, mains, live->accepted, error);
	if (!config)
		return false;
	config_free(live->config);
	g_array_unref(live->texts);
	live->config = config;
	live->texts = g_steal_pointer(&texts);
	return true;
}

const struct config_file *live_config_other_file(const struct live_config *live,
						 const struct config_file *known)
{
	static const struct config_file none;

	if (g_strcmp0(live->main_file.path, known->path) != 0)
		return &live->main_file;
	return live->guests->len ? CONFIG_FILE_AT(live->guests, 0) : &none;
}

gint64 live_config_keep_ms(const struct live_config *live, const char *its_path, gint64 its_keep_ms)
{
	return g_strcmp0(its_path, live->main_file.path) == 0
		       ? live->config->policy.keep_quarantine_ms
		       : its_keep_ms;
}

bool live_config_check_probes(const struct live_config *live, GError **error)
{
	return live->config->probes->len > 0 || live->config->policy.no_probes ||
	       fault_as(error, FAULT_USAGE,
			"%s:1: there is no probe to tell a tenant from a leak; add a [probe NAME] "
			"section, or \"probes = none\" under [policy] if there are no tenants",
			live->main_file.path);
}

bool live_config_check_scope(const struct live_config *live, GError **error)
{
	if (!live->main_file.path)
		return fault_as(error, FAULT_USAGE,
				"there is no " CONFIG_DEFAULT_PATH
				"; write one as in sweepsafe.conf(5), "
				"or name another with --config");
	return !scope_is_empty(&live->config->scope) ||
	       fault_as(error, FAULT_USAGE,
			"%s:1: nothing is in scope; add `user`, `key` or `rundir` under [scope]",
			live->main_file.path);
}

struct retention live_config_retention(const struct live_config *live)
{
	const struct policy *ours = &live->config->policy;
	g_auto(ConfigFile) file = { 0 };

	if (g_strcmp0(live->main_file.path, CONFIG_DEFAULT_PATH) == 0 ||
	    !config_file_read(NULL, &file, NULL) || !file.path)
		return (struct retention){ ours->keep_history_ms, ours->keep_quarantine_ms };

	g_autoptr(Config) hosts = config_recall(file.path, file.text, NULL);
	if (!hosts)
		return (struct retention){ G_MAXINT64, G_MAXINT64 };
	return (struct retention){ MAX(ours->keep_history_ms, hosts->policy.keep_history_ms),
				   MAX(ours->keep_quarantine_ms,
				       hosts->policy.keep_quarantine_ms) };
}
