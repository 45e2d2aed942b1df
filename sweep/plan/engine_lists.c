#include "sweep/plan/engine_lists.h"

#include "policy/base/clock.h"
#include "policy/base/fault.h"
#include "snapshot/proxy/control.h"
#include "snapshot/store/traces.h"

#define PATIENCE_MS (10 * SECOND_MS)

void engine_lists_open(struct engines *engines, const struct request *request)
{
	gint64 share_ms = clock_left_ms(request->deadline_ms) / 4;

	engines->docker = control_engine(request->store, request->run);
	engines->deadline_ms = request->deadline_ms;
	if (engines->docker)
		control_settle(request->store, request->run,
			       clock_boot_ms() + MIN(share_ms, PATIENCE_MS));
}

bool engine_lists_check(const struct engines *engines, const struct request *request,
			enum part_kind kind, GError **error)
{
	const char *dockers = engines->docker ? engines_failure(engines, engines->docker) : NULL;
	const char *failure = dockers ? dockers : engines_failure(engines, ADDRESS_PODMAN);
	g_autoptr(GPtrArray) made =
		failure ? traces_of_run(request->store, request->run, kinds[kind].name, NULL)
			: NULL;

	if (!failure)
		return true;
	return made && made->len == 0 ? fault_as(error, FAULT_USAGE, "%s", failure)
				      : fault(error, "%s", failure);
}
