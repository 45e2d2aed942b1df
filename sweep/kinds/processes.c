/* Ends an agent's processes, and never a stranger's. */
#include "policy/base/clock.h"
#include "policy/base/fault.h"
#include "policy/base/syscalls.h"
#include "sweep/kinds/kill_loop.h"
#include "sweep/kinds/remover.h"

#include <signal.h>

#define LONGEST_WAIT_MS 100
/* A process that is stuck in the kernel holds up the rest of its batch no longer than this. */
#define PATIENCE_MS 500

struct round {
	struct process last; /* the last one signalled; its pid is 0 if there was none */
	struct process blocker;
	bool strangers;
};

struct batch {
	struct site *site;
	GPtrArray *left; /* the targets that had a process in the latest round */
	unsigned rounds;
};

static void process_kill(const struct process *process, enum standing standing, int proc_fd,
			 void *data)
{
	struct round *round = data;

	if (standing == STANDING_AGENTS) {
		/* At once: a fork that is under way fails on a fatal signal. */
		sys_pidfd_send_signal(proc_fd, SIGKILL, NULL, 0);
		round->last = *process;
		return;
	}
	round->strangers = true;
	if (standing == STANDING_BLOCKING_STRANGER)
		round->blocker = *process;
}

/* True if the target needs another round. False if it has no process left, or has failed. */
static bool round_weigh(const struct site *site, struct target *target, const struct round *round,
			GError **error)
{
	target->subject.strangers = round->strangers;
	if (round->blocker.pid)
		return fault(error, "process %d (%s) has its uid but is not its own; end it",
			     round->blocker.pid, round->blocker.name);
	if (round->last.pid && target->signalled_ms && clock_left_ms(site->deadline_ms) == 0)
		return fault(error, "process %d (%s) was still there at the deadline",
			     round->last.pid, round->last.name);
	if (!target->signalled_ms)
		target->signalled_ms = clock_boot_ms();
	return round->last.pid;
}

/* One scan of /proc. Gives the targets that had a process, and adds one of each to `victims`. */
static GPtrArray *round_run(struct site *site, const GPtrArray *targets, GArray *victims)
{
	g_autoptr(GPtrArray) holders = targets_holding_uid(site, targets);
	g_autofree struct round *rounds = g_new0(struct round, holders->len + 1);
	g_autofree struct process_table_question *questions =
		g_new0(struct process_table_question, holders->len + 1);
	g_autoptr(GError) trouble = NULL;
	GPtrArray *left = g_ptr_array_new();

	for (guint i = 0; i < holders->len; i++) {
		const struct target *target = holders->pdata[i];

		questions[i] = (struct process_table_question){
			{ (uid_t)target->subject.uid, target->born_ms }, &rounds[i], NULL
		};
	}
	if (holders->len > 0)
		process_table_visit(site->process_table, questions, holders->len, process_kill,
				    &trouble);
	for (guint i = 0; i < holders->len; i++) {
		GError **error = &questions[i].error;

		if (trouble && !*error)
			*error = g_error_copy(trouble);
		if (!*error && round_weigh(site, holders->pdata[i], &rounds[i], error)) {
			g_ptr_array_add(left, holders->pdata[i]);
			g_array_append_val(victims, rounds[i].last);
		}
		target_fail(holders->pdata[i], error);
	}
	return left;
}

/* A target whose process outlives its KILL leaves the array, and is tried again after the rest. */
static void laggards_put_off(GPtrArray *targets)
{
	for (guint i = targets->len; i-- > 0;) {
		struct target *target = targets->pdata[i];

		if (target->put_off || clock_left_ms(target->signalled_ms + PATIENCE_MS) > 0)
			continue;
		target->put_off = true;
		target->next = PHASE_KILL;
		g_ptr_array_remove_index(targets, i);
	}
}

static void victims_find(GArray *victims, void *data)
{
	struct batch *batch = data;

	g_array_set_size(victims, 0);
	if (batch->rounds++ > 1)
		laggards_put_off(batch->left);
	if (batch->left->len > 0 && !targets_defer_if_stale(batch->site, batch->left, 0)) {
		g_autoptr(GPtrArray) earlier = batch->left;

		batch->left = round_run(batch->site, earlier, victims);
	}
}

static void processes_end(struct site *site, G_GNUC_UNUSED enum part_kind kind, GPtrArray *targets)
{
	g_autoptr(GArray) victims = g_array_new(false, false, sizeof(struct process));
	struct batch batch = { site, round_run(site, targets, victims), 1 };

	/* round_weigh() keeps the deadline, for each target. */
	kill_loop_run(&(struct kill_loop){ .round_ms = LONGEST_WAIT_MS,
					   .patience_ms = G_MAXINT64,
					   .find = victims_find,
					   .data = &batch },
		      victims);
	g_ptr_array_unref(batch.left);
}

static PUT_BACK(loss_tell)
{
	if (parts_with(removal->parts, IS_ACCOUNT))
		g_ptr_array_add(lost, g_strdup("its processes, and the units that ran them"));
	return true;
}

const struct remover process_remover = { .take_all = processes_end, .put_back = loss_tell };
