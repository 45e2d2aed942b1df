#include "sweep/commands/expire.h"

#include "policy/base/descriptor.h"
#include "policy/base/interrupt.h"
#include "snapshot/store/lock.h"
#include "snapshot/store/pruning.h"
#include "sweep/apply/purge.h"
#include "sweep/commands/unindexed.h"
#include "sweep/lane/expiry.h"
#include "sweep/lane/user_lanes.h"

/* What a job spends on a backlog of history. `reap` keeps nobody waiting, and takes its time. */
#define JOB_PRUNING_MS 50

static bool history_expire(const struct sweeper *sweeper, const struct live_config *live,
			   GError **error)
{
	gint64 until_ms = sweeper->reaping ? G_MAXINT64 : clock_boot_ms() + JOB_PRUNING_MS;

	return !interrupt_allows(sweeper->deadline_ms) ||
	       pruning_run(sweeper->store, live_config_retention(live).history_ms,
			   MIN(until_ms, sweeper->deadline_ms), error);
}

void expire_all(struct sweeper *sweeper, struct live_config *live, bool quarantine)
{
	struct store *store = sweeper->store;
	GPtrArray *errors = sweeper->report->errors;
	gint64 deadline_ms = sweeper->deadline_ms;
	/* Another purge may have listed its lanes before ours ended, so it is given a moment. */
	AUTO_FD int lock_fd =
		lock_take(store, LOCK_PURGE, MIN(clock_boot_ms() + SECOND_MS, deadline_ms), NULL);
	g_autoptr(GError) error = NULL;

	if (lock_fd >= 0)
		lock_promise(lock_fd, deadline_ms);
	if (lock_fd >= 0 &&
	    !((!quarantine ||
	       purge_quarantine(store, live, deadline_ms, sweeper->report->listings->listed,
				sweeper->progress, errors, &error)) &&
	      expiry_review_lanes(store, live, deadline_ms, errors, &error) &&
	      (!interrupt_allows(deadline_ms) ||
	       unindexed_purge(sweeper, live, quarantine, &error)) &&
	      history_expire(sweeper, live, &error) &&
	      (!sweeper->reaping ||
	       user_lanes_purge(store, live, deadline_ms, sweeper->report->notes, &error))))
		text_add_line(errors, "%s", error->message);
	if (sweeper->interruptible && interrupt_is_pending())
		text_add_line(sweeper->report->delays,
			      "the purge was interrupted; the next one goes on");
}
