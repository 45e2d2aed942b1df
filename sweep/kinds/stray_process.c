/* Ends processes that are parts in their own right: TERM, and a moment later KILL. */
#include "policy/base/clock.h"
#include "sweep/kinds/kill_loop.h"
#include "sweep/kinds/remover.h"

#define GRACE_MS SECOND_MS
#define KILL_WAIT_MS (5 * SECOND_MS)

static void processes_end(struct site *site, enum part_kind kind, GPtrArray *targets)
{
	g_autoptr(GArray) victims = g_array_new(false, false, sizeof(struct process));
	gint64 left_ms = clock_left_ms(site->deadline_ms), grace_ms = MIN(GRACE_MS, left_ms / 3);

	for (guint t = 0; t < targets->len; t++) {
		const GArray *found = ((struct target *)targets->pdata[t])->found[kind];

		for (guint i = 0; i < found->len; i++) {
			const struct process process = process_of_part(PART_AT(found, i));

			g_array_append_val(victims, process);
		}
	}
	kill_loop_run(&(struct kill_loop){ .grace_ms = grace_ms,
					   .round_ms = MIN(KILL_WAIT_MS, left_ms - grace_ms) },
		      victims);
	for (guint t = 0; t < targets->len; t++) {
		struct target *target = targets->pdata[t];

		for (guint i = 0; i < target->found[kind]->len; i++) {
			const struct process process =
				process_of_part(PART_AT(target->found[kind], i));

			if (process_is_among(&process, victims))
				g_string_printf(target->failure, "process %d could not be ended",
						process.pid);
		}
	}
}

const struct remover stray_process_remover = { .take_all = processes_end };
