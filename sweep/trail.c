#include "sweep/trail.h"

#include "policy/descriptor.h"
#include "policy/text.h"
#include "policy/verdict.h"

#include <libaudit.h>
#include <syslog.h>

/* In hex it doubles, and a kernel record holds about 8 KiB. */
#define LONGEST_AUDITED_BYTES 1500

bool trail_note(struct store *store, struct run *actor, struct event event, GError **error)
{
	event.run = actor->id;
	return (actor->serial || runs_add(store, actor, error)) &&
	       history_add(store, &event, error);
}

/* libaudit quotes a plain value, and spells one with a space or a quote in hex. */
static void field_append(GString *record, const char *name, const char *clean)
{
	g_autofree char *value = g_strndup(clean, LONGEST_AUDITED_BYTES);
	g_autofree char *field = audit_encode_nv_string(name, value, 0);

	if (field)
		g_string_append_printf(record, " %s", field);
}

bool trail_announce(struct store *store, struct run *actor, struct event event, GError **error)
{
	bool failed = g_str_equal(event.outcome, verdict_name(FAILED));
	g_autofree char *agent = text_clean(event.agent, "'");
	g_autofree char *reason = text_clean(event.reason, "");
	g_autoptr(GString) record = g_string_new("op=sweepsafe");
	AUTO_FD int audit_fd = audit_open();

	field_append(record, "run", actor->id);
	field_append(record, "agent", agent);
	field_append(record, "outcome", event.outcome);
	field_append(record, "reason", reason);
	/* There is nobody to tell if this fails, and the database has the record anyway. */
	G_GNUC_UNUSED int sent =
		audit_fd < 0 ? 0
			     : audit_log_user_message(audit_fd, AUDIT_TRUSTED_APP, record->str,
						      NULL, NULL, NULL, !failed);

	openlog("sweepsafe", LOG_PID, LOG_AUTHPRIV);
	syslog(failed ? LOG_ERR : LOG_NOTICE, "%s agent=%s run=%s reason=%s", event.outcome, agent,
	       actor->id, reason);
	return trail_note(store, actor, event, error);
}
