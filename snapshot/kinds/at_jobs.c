#include "snapshot/kinds/at_jobs.h"

#include "snapshot/kinds/observer.h"

/* Debian's, and then Red Hat's. */
static const char *const spools[] = { "/var/spool/cron/atjobs", "/var/spool/cron/atspool",
				      "/var/spool/at", "/var/spool/at/spool", NULL };

OBSERVER(at_job_observe)
{
	for (const char *const *spool = spools; *spool; spool++)
		if (!host_view_owned(host_view, kind, *spool, subject->uid, found, error))
			return false;
	return true;
}

bool at_jobs_include(const char *real)
{
	return path_is_entry_of(real, spools);
}
