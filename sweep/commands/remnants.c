#include "sweep/commands/remnants.h"

#include "policy/base/fault.h"
#include "policy/strays.h"

bool remnants_sweep(struct sweeper *sweeper, struct task *task, GError **error)
{
	const struct run *run = task->request.run;
	bool asked = strays_include(run ? run->strays : task->live->config->policy.strays,
				    kind_with(IS_REMNANT));
	GPtrArray *entries = task->plan->entries;
	g_autoptr(GError) unlisted = NULL;

	g_ptr_array_set_size(entries, 0);
	if (scope_is_empty(task->request.scope) || (sweeper->only && (run || !sweeper->review)) ||
	    (!asked && (run || sweeper->actor)))
		return true;
	task->request.remnants = asked ? REMNANTS_ASKED : REMNANTS_SHOWN;
	if (!sweeper_plan(sweeper, task, &unlisted)) {
		text_add_line(asked ? sweeper->report->delays : sweeper->report->notes,
			      "remnants were not looked for: %s", unlisted->message);
		return true;
	}
	if ((entries->len > 0 && task->request.kind == REQUEST_DEAD_RUN &&
	     !sweeper_check(sweeper, task, error)) ||
	    !sweeper_apply(sweeper, task, error))
		return false;
	for (guint i = task->request.kind == REQUEST_DEAD_RUN ? entries->len : 0; i-- > 0;)
		if (!(((struct plan_entry *)entries->pdata[i])->grounds & GROUND_MADE))
			g_ptr_array_remove_index_fast(entries, i);
	return sweeper_conclude(sweeper, task, error);
}
