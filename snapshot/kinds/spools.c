/* What the system keeps under an account's name or uid, and a later account would inherit. */
#include "snapshot/host/logind.h"
#include "snapshot/kinds/observer.h"

OBSERVER(crontab_observe)
{
	/* Red Hat's lie where Debian has its spools, whose names an account could have. */
	if (!host_view_entry(host_view, kind, "/var/spool/cron", subject->user, found, error))
		return false;
	if (found->len > 0 && PART_AT(found, 0)->is_directory)
		g_array_set_size(found, 0);
	return host_view_entry(host_view, kind, "/var/spool/cron/crontabs", subject->user, found,
			       error);
}

OBSERVER(mail_observe)
{
	return host_view_entry(host_view, kind, "/var/mail", subject->user, found, error);
}

OBSERVER(linger_observe)
{
	return host_view_entry(host_view, kind, LOGIND_LINGER_DIRECTORY, subject->user, found,
			       error);
}

OBSERVER(runtime_observe)
{
	g_autofree char *number = scope_fill("{uid}", "", subject->uid);

	return host_view_entry(host_view, kind, "/run/user", number, found, error);
}
