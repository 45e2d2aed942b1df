#include "sweep/apply/hook.h"

#include "policy/base/fault.h"
#include "probes/child.h"
#include "snapshot/host/saved_rows.h"

/* Without this, what the hook did to the rows would pass for the signs of a new account. */
static bool hook_record(struct site *site, struct target *target, GError **error)
{
	if (target->subject.uid < 0)
		return true;

	g_autoptr(AccountFiles) files = account_files_read(error);
	return files && (!rows_save_hooked(files, &target->removal->account_rows) ||
			 journal_write(site->store, target->removal, error));
}

STEP(hook_run)
{
	const struct subject *subject = &target->subject;
	g_autoptr(GPtrArray) env = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *uid = scope_fill("{uid}", "", subject->uid);
	struct child child = { .argv = CHILD_SHELL(site->scope->on_remove),
			       .env = env,
			       .deadline_ms = site->deadline_ms };

	g_ptr_array_add(env, g_strconcat("SWEEPSAFE_ID=", subject->id, NULL));
	g_ptr_array_add(env, g_strconcat("SWEEPSAFE_USER=", subject->user, NULL));
	g_ptr_array_add(env, g_strconcat("SWEEPSAFE_UID=", uid, NULL));
	if (child_run(&child, error))
		return hook_record(site, target, error);
	hook_record(site, target, NULL);
	return fault_context(error, "kept whole, since on_remove failed");
}
