/* Ends processes that are parts in their own right: TERM, and a moment later KILL. */
#include "policy/base/clock.h"
#include "snapshot/host/process.h"
#include "sweep/kinds/remover.h"

#include <signal.h>

#define GRACE_MS SECOND_MS
#define PAUSE_MS 2

struct victim {
	struct process process;
	struct target *target;
};

/* Leaves in the array those that are still there at the end. */
static void victims_signal(GArray *victims, int number, gint64 until_ms)
{
	for (guint i = 0; i < victims->len; i++) {
		process_signal(&g_array_index(victims, struct victim, i).process, number);
		/* One that is stopped would not see its TERM. */
		process_signal(&g_array_index(victims, struct victim, i).process, SIGCONT);
	}
	do
		for (guint i = victims->len; i-- > 0;)
			if (!process_may_run(&g_array_index(victims, struct victim, i).process))
				g_array_remove_index_fast(victims, i);
	while (victims->len > 0 && clock_pause(PAUSE_MS, until_ms));
}

static void processes_end(struct site *site, enum part_kind kind, GPtrArray *targets)
{
	g_autoptr(GArray) victims = g_array_new(false, false, sizeof(struct victim));

	for (guint t = 0; t < targets->len; t++) {
		struct target *target = targets->pdata[t];

		for (guint i = 0; i < target->found[kind]->len; i++) {
			const struct victim victim = {
				process_of_part(PART_AT(target->found[kind], i)), target
			};

			g_array_append_val(victims, victim);
		}
	}

	gint64 grace_ms = MIN(GRACE_MS, clock_left_ms(site->deadline_ms) / 3);
	victims_signal(victims, SIGTERM, clock_boot_ms() + grace_ms);
	victims_signal(victims, SIGKILL, MIN(clock_boot_ms() + 5 * GRACE_MS, site->deadline_ms));
	for (guint i = 0; i < victims->len; i++) {
		const struct victim *victim = &g_array_index(victims, struct victim, i);

		g_string_printf(victim->target->failure, "process %d could not be ended",
				victim->process.pid);
	}
}

const struct remover stray_process_remover = { .take_all = processes_end };
