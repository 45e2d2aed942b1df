#include "sweep/commands/repeats.h"

#include "snapshot/store/reminders.h"

struct pass {
	struct store *store;
	char *series;
	gint64 now_ms;
	GPtrArray *told; /* enum news */
};

static void keep_weigh(struct pass *pass, enum verdict verdict, const char *id, const char *name,
		       enum news *news)
{
	g_autofree char *keep = g_strjoin(" ", verdict_name(verdict), id, name, NULL);

	if (verdict_holds_back(verdict) &&
	    !reminders_are_due(pass->store, pass->series, keep, pass->now_ms))
		g_ptr_array_add(pass->told, news);
}

void repeats_mark(struct store *store, const struct config_file *file, struct report *report)
{
	/* A person's dry pass, or one of another scope, must not use up cron's word. */
	g_autofree char *series =
		g_strconcat(report->enforced ? "enforce " : "dry ", file->path, NULL);
	g_autoptr(GPtrArray) told = g_ptr_array_new();
	struct pass pass = { store, series, store_now_ms(store), told };

	store_begin(store);
	for (guint i = 0; i < report->findings->len; i++) {
		struct finding *agent = report->findings->pdata[i];

		keep_weigh(&pass, agent->verdict, agent->id, NULL, &agent->news);
	}
	for (guint i = 0; i < report->strays->len; i++) {
		struct stray_finding *stray = report->strays->pdata[i];

		keep_weigh(&pass, stray->verdict, stray->id, stray->name, &stray->news);
	}
	if (!report_has_trouble(report))
		reminders_forget_others(store, series, pass.now_ms);
	if (!store_commit(store, NULL))
		return;
	for (guint i = 0; i < told->len; i++)
		*(enum news *)told->pdata[i] = NEWS_TOLD;
}
