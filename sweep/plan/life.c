#include "sweep/plan/life.h"

#include "sweep/plan/forgotten.h"

#define SHELL_PLAIN G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-/"

#define SIGN(name) \
	static enum answer name(G_GNUC_UNUSED const struct life *life, \
				const struct candidate *candidate, char **why)

/* A removal that has begun was decided with the processes that it had then. */
SIGN(has_process)
{
	return busy_has_process(life->busy, life->host_view, life->request->store, candidate->agent,
				candidate->unfinished, why);
}

/* Where tenants have accounts, what has neither account, home nor defined part is no tenant. */
static bool is_scrap(const struct life *life, const struct agent *agent)
{
	return scope_pattern(life->request->scope, IS_ACCOUNT) &&
	       !parts_with(agent->parts, IS_ACCOUNT | IS_USER_DATA) &&
	       !parts_with(agent->extras, IS_DEFINED);
}

static bool spares_idle(const struct life *life)
{
	return life->live->config->policy.spare_forgotten == SPARE_ALWAYS;
}

/* A job may run the daemon that a customer then uses, but one that has retired served its tests. */
SIGN(was_listed)
{
	if (!candidate->past.listed || is_scrap(life, candidate->agent) ||
	    (candidate_is_own(candidate) && candidate->past.listers_retired))
		return ANSWER_NO;

	g_autofree char *running = NULL;
	enum answer spared = spares_idle(life) ? ANSWER_YES
					       : busy_has_process(life->busy, life->host_view,
								  life->request->store,
								  candidate->agent, NULL, &running);
	if (spared != ANSWER_NO)
		*why = g_strconcat(
			"a probe listed it earlier, and its daemon may have forgotten it",
			running ? "; " : NULL, running, NULL);
	return spared;
}

SIGN(may_be_forgotten_too)
{
	const struct forgetting *other =
		life->forgettings && spares_idle(life) && !is_scrap(life, candidate->agent)
			? forgotten_with(life->forgettings, &candidate->past)
			: NULL;

	if (other)
		*why = g_strdup_printf(
			"a probe has forgotten %s, and may have forgotten this one too",
			other->part);
	return other ? ANSWER_YES : ANSWER_NO;
}

SIGN(is_kept_home)
{
	if (candidate->past.home_was_kept && parts_with(candidate->agent->parts, IS_ACCOUNT)) {
		*why = g_strdup("its home has outlived an earlier account, and may have been kept "
				"on purpose");
		return ANSWER_YES;
	}
	if (!look_is_kept_home(life->request->scope, candidate->agent))
		return ANSWER_NO;
	*why = g_strdup(
		"its account has gone without its home, which may have been kept on purpose");
	return ANSWER_YES;
}

static const struct {
	enum answer (*shows)(const struct life *life, const struct candidate *candidate,
			     char **why);
	unsigned waived_by; /* any one of these grounds, beside those that waive the whole fact */
} signs[] = {
	{ was_listed, 0 },
	{ has_process, GROUND_OWN | GROUND_REVIEWED },
	{ may_be_forgotten_too, GROUND_OWN | GROUND_REVIEWED | GROUND_RESUMED },
	{ is_kept_home, GROUND_OWN | GROUND_REVIEWED | GROUND_RESUMED },
};

static void option_append(GString *command, const char *option, const char *value,
			  const char *by_default)
{
	if (!value || g_strcmp0(value, by_default) == 0)
		return;

	g_autofree char *word =
		value[strspn(value, SHELL_PLAIN)] ? g_shell_quote(value) : g_strdup(value);
	g_string_append_printf(command, " %s %s", option, word);
}

static char *reason_complete(const struct life *life, const char *sign, const char *id)
{
	g_autofree char *usual_state = store_default_directory();
	GString *reason = g_string_new(sign);

	g_string_append(reason, " (spare_forgotten); if nobody wants it, run `sweepsafe reap");
	option_append(reason, "--config", life->live->main_file.path, CONFIG_DEFAULT_PATH);
	option_append(reason, "--state-dir", store_directory(life->request->store), usual_state);
	option_append(reason, "--enforce --only", id, NULL);
	g_string_append(reason, life->request->kind == REQUEST_RUN ? "` after this job" : "`");
	return g_string_free(reason, false);
}

enum answer life_shows(const struct life *life, const struct candidate *candidate, char **why)
{
	if (life->plain_rule || life->live->config->policy.spare_forgotten == SPARE_NEVER)
		return ANSWER_NO;
	for (size_t i = 0; i < G_N_ELEMENTS(signs); i++) {
		g_autofree char *sign = NULL;
		enum answer shown = signs[i].waived_by & candidate->evidence.grounds
					    ? ANSWER_NO
					    : signs[i].shows(life, candidate, &sign);

		if (shown == ANSWER_NO)
			continue;
		*why = reason_complete(life, sign, candidate->agent->id);
		return shown;
	}
	return ANSWER_NO;
}
