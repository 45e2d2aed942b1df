#include "sweep/plan/stray_facts.h"

#include "snapshot/host/place.h"
#include "sweep/plan/engine_proof.h"

#include <fnmatch.h>

static const struct spared *spared_find(const struct stray_sources *sources, pid_t pid)
{
	return g_hash_table_lookup(sources->spared, GINT_TO_POINTER(pid));
}

static const struct spared *spared_itself(const struct stray_sources *sources,
					  const struct stray *stray)
{
	return kind_is(stray->kind, IS_PROCESS)
		       ? spared_find(sources, (pid_t)g_ascii_strtoll(stray->key, NULL, 10))
		       : NULL;
}

/* A line for something inside a directory keeps the directory. */
static const char *glob_below(char *const *globs, guint count, const char *id)
{
	for (guint i = 0; i < count; i++)
		for (const char *slash = globs[i]; (slash = strchr(slash + 1, '/'));) {
			g_autofree char *above = g_strndup(globs[i], (gsize)(slash - globs[i]));

			if (fnmatch(above, id, FNM_PATHNAME) == 0 ||
			    fnmatch(above, id, FNM_PATHNAME | FNM_CASEFOLD) == 0)
				return globs[i];
		}
	return NULL;
}

static const char *glob_of_name(const struct process_guards *process_guards, const char *kind,
				const char *name)
{
	g_autofree char *id = g_strconcat(kind, ":", name, NULL);
	const GPtrArray *lines = process_guards->config->protect;
	const char *glob = process_guards_glob(process_guards, kind, name);

	if (!glob)
		glob = process_guards_glob(process_guards, kind, place_name(name));
	if (!glob && process_guards->globs)
		glob = glob_below(process_guards->globs,
				  g_strv_length((char **)process_guards->globs), id);
	return glob ? glob : glob_below((char *const *)lines->pdata, lines->len, id);
}

static char *protect_match(const struct process_guards *process_guards,
			   const struct stray_case *one)
{
	const struct stray *stray = one->stray;
	const char *kind = kinds[stray->kind].name;
	const char *glob = glob_of_name(process_guards, kind, stray->key);

	if (!glob && stray->label)
		glob = process_guards_glob(process_guards, kind, stray->label);
	for (char **alias = stray->aliases; alias && *alias && !glob; alias++)
		glob = glob_of_name(process_guards, kind, *alias);
	if (!glob && stray->rests_on && one->trace)
		glob = glob_of_name(process_guards, one->trace->kind, one->trace->name);
	return glob ? g_strdup_printf("matches protect = %s", glob) : NULL;
}

static char *need_find(const struct stray_sources *sources, const struct stray *stray)
{
	const GArray *parts = stray->agent->parts;

	for (guint i = 0; i < parts->len; i++)
		for (guint j = 0; j < sources->needed_paths->len; j++)
			if (place_is_within(sources->needed_paths->pdata[j],
					    PART_AT(parts, i)->name))
				return g_strdup_printf("the job or its sweep still needs %s",
						       (char *)sources->needed_paths->pdata[j]);
	for (guint i = 0; i < parts->len; i++) {
		void *pid = g_hash_table_lookup(sources->served_paths, PART_AT(parts, i)->name);

		if (pid)
			return g_strdup_printf(
				"process %d, which stays, was started with it or uses it",
				GPOINTER_TO_INT(pid));
	}
	return NULL;
}

/* An engine's objects go first, while a client that this sweep will end still runs. */
static bool is_ended_later(const struct stray_sources *sources, const struct stray *stray,
			   pid_t pid)
{
	return stray->kind < kind_with(IS_PROCESS) &&
	       strays_include(sources->proof.request->run->strays, kind_with(IS_PROCESS)) &&
	       g_hash_table_contains(sources->stray_view.own_pids, GINT_TO_POINTER(pid));
}

/* The nearest of its makers that runs on after this sweep. Its pid is 0 if there is none. */
static struct process maker_that_stays(const struct stray_sources *sources,
				       const struct stray_case *one)
{
	const GArray *makers =
		one->trace && !kind_is(one->stray->kind, IS_PROCESS) ? one->trace->makers : NULL;

	for (guint i = 0; makers && i < makers->len; i++) {
		struct process maker = g_array_index(makers, struct process, i);

		if (!g_hash_table_contains(sources->stray_view.insiders,
					   GINT_TO_POINTER(maker.pid)) &&
		    !is_ended_later(sources, one->stray, maker.pid) && process_may_run(&maker) &&
		    process_read(maker.pid, &maker) != ANSWER_NO)
			return maker;
	}
	return (struct process){ 0 };
}

static char *process_guards_reason(const struct stray_sources *sources,
				   const struct stray_case *one)
{
	const struct spared *itself = spared_itself(sources, one->stray);
	const struct process maker = maker_that_stays(sources, one);
	const struct spared *makers = spared_find(sources, maker.pid);

	if (itself && itself->fact == FACT_PROTECTED)
		return g_strdup(itself->why);
	return makers && makers->fact == FACT_PROTECTED
		       ? g_strdup_printf("made under process %d (%s), which %s", maker.pid,
					 maker.name, makers->why)
		       : NULL;
}

static enum answer is_protected(struct stray_sources *sources, const struct stray_case *one,
				char **why)
{
	const struct stray *stray = one->stray;

	*why = stray->guard ? g_strdup(stray->guard) : protect_match(&sources->process_guards, one);
	if (!*why)
		*why = process_guards_reason(sources, one);
	if (!*why)
		*why = need_find(sources, stray);
	if (!*why)
		*why = engine_use_guard(&sources->engine_use, stray);
	if (*why)
		return ANSWER_YES;
	if (sources->broken) {
		*why = g_strdup(sources->broken);
		return ANSWER_UNKNOWN;
	}
	return guards_protect(&sources->guards, &(struct candidate){ .agent = stray->agent }, why);
}

/* A mount or a loop device is the run's only by the directory that it rests in. */
static enum answer root_is_guarded(struct stray_sources *sources, const struct stray_case *one,
				   char **why)
{
	const char *root = one->trace ? one->trace->name : NULL;

	if (!root || !one->stray->rests_on ||
	    stray_proof_is_own_path(&sources->proof, one->stray->rests_on))
		return ANSWER_NO;

	const struct account *resident =
		accounts_resident(sources->stray_view.host_view->accounts, root, NULL);
	if (stray_path_is_agents(&sources->stray_view, one->stray->rests_on))
		*why = g_strdup_printf("%s is an agent's", root);
	else if (resident && (resident->uid < sources->stray_view.min_uid ||
			      glob_of_name(&sources->process_guards, "account", resident->name)))
		*why = g_strdup_printf("the account %s, which is protected, lives in %s",
				       resident->name, root);
	return *why ? ANSWER_YES : stray_path_holds_anothers(&sources->stray_view, root, why);
}

static enum answer is_in_use(struct stray_sources *sources, struct stray_case *one, char **why)
{
	const struct lister *lister = listers[one->stray->kind];
	const struct spared *itself = spared_itself(sources, one->stray);
	const struct process maker = maker_that_stays(sources, one);

	one->entry->maker_runs = maker.pid;
	if (itself) {
		*why = g_strdup(itself->why);
		return itself->is_hidden ? ANSWER_UNKNOWN : ANSWER_YES;
	}
	if (maker.pid)
		*why = g_strdup_printf("made under process %d (%s), which still runs", maker.pid,
				       maker.name);
	else if (kind_is(one->stray->kind, IS_ENGINES))
		return engine_use_find(&sources->engine_use, one->stray, why);
	else if (lister->is_in_use)
		return lister->is_in_use(&sources->stray_view, one->stray, why);
	return *why ? ANSWER_YES : ANSWER_NO;
}

/* Takes the reason. True if the stray is due all the same. */
static bool fact_enter(struct stray_case *one, enum fact fact, enum answer answer, char **why)
{
	one->evidence.facts[fact] = answer;

	const struct decision decision = verdict_decide(&one->evidence);
	if (decision.fact == fact)
		plan_entry_settle(one->entry, decision.verdict, *why);
	g_clear_pointer(why, g_free);
	return one->entry->verdict == WOULD_DELETE;
}

static bool doubt_enter(struct stray_case *one)
{
	const struct agent *now = one->stray->agent;
	const struct part *changed = parts_changed(one->entry->parts, now->parts);
	char *why = changed && !now->doubt
			    ? g_strdup_printf("%s changed between the decision and its removal",
					      changed->name)
			    : g_strdup(now->doubt);

	return fact_enter(one, FACT_DOUBTFUL, why ? ANSWER_YES : ANSWER_NO, &why);
}

/* False if it is known to be somebody else's. What is not proved is not weighed any further. */
static bool maker_enter(struct stray_sources *sources, struct stray_case *one)
{
	char *why = NULL;

	g_clear_pointer(&one->trace, trace_free);

	enum maker maker = engine_proof_weigh(&sources->proof, one->stray, &one->trace, &why);
	one->entry->grounds = one->evidence.grounds = maker == MAKER_RUN ? GROUND_MADE : 0;
	if (!why)
		why = g_strdup("made by another process");
	if (!one->entry->reason)
		one->entry->reason = g_strdup(why);
	fact_enter(one, maker == MAKER_PEER ? FACT_PEER_MADE : FACT_UNPROVED, ANSWER_YES, &why);
	return maker != MAKER_OTHER;
}

bool stray_facts_weigh(struct stray_sources *sources, struct stray_case *one)
{
	const struct lister *lister = listers[one->stray->kind];
	const struct spared *itself = spared_itself(sources, one->stray);
	char *why = NULL;

	/* No probe, snapshot, age or limit has a say. The rest is filled in, cheapest first. */
	for (enum fact fact = 0; fact < FACT_COUNT; fact++)
		one->evidence.facts[fact] = ANSWER_NO;
	one->entry->verdict = WOULD_DELETE;
	if ((itself && !itself->is_stray) || !maker_enter(sources, one))
		return false;
	if (one->entry->verdict == WOULD_DELETE &&
	    fact_enter(one, FACT_PROTECTED, is_protected(sources, one, &why), &why) &&
	    doubt_enter(one) &&
	    fact_enter(one, FACT_PROTECTED, root_is_guarded(sources, one, &why), &why) &&
	    (!lister->is_guarded ||
	     fact_enter(one, FACT_PROTECTED,
			lister->is_guarded(&sources->stray_view, one->stray, &why), &why)))
		fact_enter(one, FACT_IN_USE, is_in_use(sources, one, &why), &why);
	return true;
}

void stray_facts_check(struct stray_sources *sources, struct stray_case *one,
		       enum check_depth depth)
{
	bool is_gone = one->stray->agent->parts->len == 0 && !one->stray->agent->doubt;
	char *why = NULL;

	plan_entry_see(one->entry, one->stray->agent->parts, one->stray->agent->extras);
	if (is_gone && depth == CHECK_ALL) {
		one->entry->overtaken = true;
		plan_entry_settle(one->entry, KEPT_UNSURE, "it has gone by itself");
	}
	if (is_gone || !doubt_enter(one))
		return;
	if (depth == CHECK_ALL)
		maker_enter(sources, one);
	if (one->entry->verdict == WOULD_DELETE &&
	    fact_enter(one, FACT_PROTECTED, is_protected(sources, one, &why), &why) &&
	    depth == CHECK_ALL)
		fact_enter(one, FACT_IN_USE, is_in_use(sources, one, &why), &why);
}

void stray_facts_check_use(struct stray_sources *sources, struct stray_case *one)
{
	char *why = kind_is(one->stray->kind, IS_ENGINES)
			    ? engine_use_guard(&sources->engine_use, one->stray)
			    : NULL;

	if (why) {
		one->entry->verdict = KEPT_PROTECTED;
		g_free(one->entry->reason);
		one->entry->reason = why;
	} else if (one->entry->verdict == WOULD_DELETE) {
		fact_enter(one, FACT_IN_USE, is_in_use(sources, one, &why), &why);
	}
}
