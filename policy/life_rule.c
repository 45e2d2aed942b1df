#include "policy/life_rule.h"

/* Beside the grounds that waive the whole fact. */
#define WAIVES_PROCESSES (GROUND_OWN | GROUND_REVIEWED)
#define WAIVES_GUESSES (WAIVES_PROCESSES | GROUND_RESUMED)

/* A job may run the daemon that a customer then uses, but one that has retired served its tests. */
static bool was_tenant(const struct life_evidence *seen)
{
	return seen->past->listed && !seen->is_scrap &&
	       !(seen->grounds & GROUND_OWN && seen->past->listers_retired);
}

bool life_rule_needs_processes(const struct life_evidence *seen)
{
	if (seen->spares == SPARE_NEVER)
		return false;
	return was_tenant(seen) ? seen->spares != SPARE_ALWAYS
				: !(seen->grounds & WAIVES_PROCESSES);
}

enum life_sign life_rule_judge(const struct life_evidence *seen, bool *sure)
{
	bool spares_idle = seen->spares == SPARE_ALWAYS;

	*sure = true;
	if (seen->spares == SPARE_NEVER)
		return LIFE_NONE;
	if (was_tenant(seen) && (spares_idle || seen->runs != ANSWER_NO)) {
		*sure = spares_idle || seen->runs == ANSWER_YES;
		return LIFE_WAS_LISTED;
	}
	if (!(seen->grounds & WAIVES_PROCESSES) && seen->runs_anew != ANSWER_NO) {
		*sure = seen->runs_anew == ANSWER_YES;
		return LIFE_RUNS;
	}
	if (seen->grounds & WAIVES_GUESSES)
		return LIFE_NONE;
	if (spares_idle && !seen->is_scrap && life_rule_forgetting(seen->forgettings, seen->past))
		return LIFE_FORGOTTEN_TOO;
	return seen->has_kept_home ? LIFE_KEPT_HOME : LIFE_NONE;
}

const struct forgetting *life_rule_forgetting(const GArray *forgettings, const struct past *past)
{
	for (guint i = 0; forgettings && i < forgettings->len; i++) {
		const struct forgetting *one = FORGETTING_AT(forgettings, i);

		if (one->state != FORGETTING_VOID && past->born_ms <= one->seen_ms &&
		    (past->first_unlisted_ms == SIGHTING_NEVER ||
		     past->first_unlisted_ms >= one->noticed_ms))
			return one;
	}
	return NULL;
}
