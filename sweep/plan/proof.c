#include "sweep/plan/proof.h"

#include "policy/base/text.h"
#include "snapshot/store/history.h"
#include "snapshot/store/unwatched.h"

void proof_drain(struct proof *proof, const struct request *request)
{
	g_autoptr(Run) now = NULL;

	if (!request->run || request->run->watch == WATCH_NONE)
		return;
	if (request->run->watch == WATCH_SOUND)
		proof->watcher = peers_drain(proof->peers, request, request->run, 0);
	else
		proof->watcher = LINK_ENDED;
	if (proof->watcher >= LINK_DRAINED)
		return;
	if (!runs_find(request->store, request->run->id, &now, NULL) || !now)
		proof->watcher = LINK_SILENT;
	else
		request->run->watch = now->watch;
	if (request->kind == REQUEST_RUN && request->run->watch != WATCH_SHARED &&
	    run_is_live(request->store, request->run))
		text_add_line(proof->notes,
			      "the run's watcher %s; what it did not prove waits for settle",
			      request->run->watch == WATCH_LOST ? "lost events"
			      : proof->watcher == LINK_ENDED	? "ended early"
								: "does not answer");
}

static bool is_believed(struct proof *proof, const struct request *request)
{
	return request->run && request->run->watch == WATCH_SOUND && proof->watcher != LINK_SILENT;
}

/*
 * Whether the run wrote this very part. Once the watch has ended that takes a birth time, since
 * an inode number alone may have been given out again.
 */
static bool run_wrote(const struct proof *proof, const struct claim *claim, const struct part *part)
{
	const struct part *written = part ? parts_find(claim->written, part->name) : NULL;

	return written && part_is_same(written, part) &&
	       (proof->watcher >= LINK_DRAINED || (part_born_ns(written) && part_born_ns(part)));
}

/* Ids and uids recur, so what the run once wrote under this id may have been another agent. */
static bool is_what_run_wrote(const struct proof *proof, const struct candidate *candidate)
{
	const GArray *parts = candidate->agent->parts;

	for (guint i = 0; i < parts->len; i++)
		if (run_wrote(proof, candidate->claim, PART_AT(parts, i)))
			return true;
	/* An account has no identity, but a live watcher would have seen it made again. */
	return proof->watcher >= LINK_DRAINED && parts->len == 1 && parts_with(parts, IS_ACCOUNT);
}

/* Sets *blind_spot if one of the agent's parts lies where the watcher could not look. */
static bool blind_spot_find(const struct request *request, const struct candidate *candidate,
			    char **blind_spot, GError **error)
{
	g_autoptr(GHashTable) causes = unwatched_read(request->store, request->run, error);

	*blind_spot = causes ? unwatched_describe_parts(causes, candidate->agent->parts) : NULL;
	return causes != NULL;
}

char *proof_flaw(struct proof *proof, const struct request *request)
{
	if (request->run && request->run->watch == WATCH_SHARED)
		return g_strdup_printf("the run's owner, process %d, may run other jobs too (use "
				       "`sweepsafe run`, or `snapshot --one-job` if it does not)",
				       request->run->owner.pid);
	if (!is_believed(proof, request))
		return g_strdup(request->run && request->run->watch == WATCH_LOST
					? "the watcher lost track of who made it"
					: "no watcher saw who made it");
	return NULL;
}

char *proof_origin(const struct request *request)
{
	return request->kind == REQUEST_RUN
		       ? g_strdup("made by this run")
		       : g_strdup_printf("made by run %s, which ended unswept", request->run->id);
}

/* What is wrong with the writes as a proof, or NULL. */
static char *writes_flaw(struct proof *proof, const struct request *request,
			 const struct candidate *candidate, const char *blind_spot)
{
	const struct claim *claim = candidate->claim;
	char *flaw = proof_flaw(proof, request);

	if (flaw)
		return flaw;
	if (claim && claim->by_other)
		return g_strdup(claim->by_run ? "another process wrote to it as well as the run"
					      : "made by another process");
	if (blind_spot)
		return g_strdup(blind_spot);
	if (!claim || !claim->by_run || !is_what_run_wrote(proof, candidate))
		return g_strdup("nobody was seen to make it");
	if (claim->account_in_doubt && parts_with(candidate->agent->parts, IS_ACCOUNT) &&
	    !run_wrote(proof, claim, parts_with(candidate->agent->parts, IS_HOME)))
		return g_strdup("another process may have made its account");

	const struct part *unseen = parts_changed(claim->parts, candidate->agent->parts);
	return unseen ? g_strdup_printf("nobody was seen to write %s last", unseen->name) : NULL;
}

char *proof_running_maker(struct proof *proof, const struct request *request, const GArray *makers)
{
	if (g_strcmp0(request->run->boot_id, store_boot_id(request->store)) != 0)
		return NULL;
	if (request->run->pid_space != process_pid_space() && makers->len > 0)
		return g_strdup("made in another pid namespace, by a process that may still run");
	for (guint i = 0; i < makers->len; i++) {
		struct process maker = g_array_index(makers, struct process, i);

		/* The script that calls the sweep from its trap is not in mid-spawn. */
		if ((request->kind == REQUEST_RUN && process_is_among(&maker, proof->ancestors)) ||
		    process_is_among(&maker, request->would_end) || !process_may_run(&maker))
			continue;
		process_read(maker.pid, &maker);
		return g_strdup_printf("made under process %d (%s), which may be in mid-spawn",
				       maker.pid, maker.name);
	}
	return NULL;
}

static enum answer is_own(struct proof *proof, const struct request *request,
			  struct candidate *candidate, char **why)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *blind_spot = NULL;
	bool undone = false;

	if (request->run && !claims_find(request->store, request->run, candidate->agent->id,
					 &candidate->claim, &error))
		return fact_unreadable(error, why);
	if (is_believed(proof, request) &&
	    !blind_spot_find(request, candidate, &blind_spot, &error))
		return fact_unreadable(error, why);
	candidate->watched = is_believed(proof, request) && !blind_spot && candidate->claim &&
			     !parts_changed(candidate->claim->parts, candidate->agent->parts);
	if (candidate->unfinished) {
		*why = g_strdup_printf("its removal by run %s was unfinished",
				       candidate->unfinished->run);
		return ANSWER_NO;
	}
	*why = writes_flaw(proof, request, candidate, blind_spot);
	if (*why || !request->run || !candidate->claim)
		return ANSWER_NO;
	/* A sweep descends from the owner too, so the watcher takes an undo for the run's work. */
	if (!history_was_undone(request->store, candidate->agent->id, request->run->started_ms,
				&undone, &error))
		return fact_unreadable(error, why);
	if (undone) {
		*why = g_strdup("put back after a removal");
		return ANSWER_NO;
	}
	*why = proof_running_maker(proof, request, candidate->claim->makers);
	candidate->entry->maker_runs = *why != NULL;
	if (*why || peers_contest(proof->peers, request, candidate, why) != ANSWER_NO)
		return ANSWER_NO;
	*why = proof_origin(request);
	return ANSWER_YES;
}

void proof_name_maker(struct plan_entry *entry, const struct trace *trace)
{
	if (!trace || !trace->by_run || entry->made_by)
		return;
	entry->made_by = g_strdupv(trace->made_by);
	entry->mark = g_strdup(trace->mark);
}

void proof_weigh(struct proof *proof, const struct request *request, struct candidate *candidate)
{
	g_clear_pointer(&candidate->claim, claim_free);
	g_clear_pointer(&candidate->origin, g_free);
	candidate->entry->maker_runs = candidate->watched = false;
	candidate->evidence.grounds &= ~(unsigned)GROUND_OWN;
	if (is_own(proof, request, candidate, &candidate->origin) == ANSWER_YES)
		candidate->evidence.grounds |= GROUND_OWN;

	g_autoptr(Trace) trace = NULL;
	if (candidate->claim && (candidate_is_own(candidate) || candidate->entry->maker_runs))
		traces_find(request->store, request->run, TRACE_AGENT, candidate->agent->id, &trace,
			    NULL);
	proof_name_maker(candidate->entry, trace);
}
