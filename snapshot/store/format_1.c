#include "snapshot/store/format_1.h"

#include "policy/base/clock.h"
#include "policy/base/descriptor.h"
#include "snapshot/host/process.h"
#include "snapshot/store/lock.h"

/* A sweep closes its run and starts its purge after it has let go of the lock. */
#define WIND_UP_MS 1000

int format_1_await_sweeps(struct store *store, GError **error)
{
	/* A sweep of format 1 locks the whole file, and not only its bytes. */
	int fd = lock_take(store, LOCK_NAMES, 0, NULL);

	if (fd < 0 && (fd = lock_take(store, LOCK_NAMES, store->deadline_ms, error)) >= 0 &&
	    SQL_DO(store, "PRAGMA user_version") == 1)
		clock_pause(WIND_UP_MS, store->deadline_ms);
	if (fd < 0 || SQL_DO(store, "PRAGMA user_version") != 1)
		return fd;

	AUTO_FD int purge_fd = lock_take(store, LOCK_PURGE, store->deadline_ms, error);
	if (purge_fd < 0)
		descriptor_close(&fd);
	return fd;
}

void format_1_lose_watches(struct store *store)
{
	sqlite3_stmt *rows = sql_query(store, "SELECT serial, owner_pid, owner_start_ms FROM run"
					      " WHERE state != 'closed' AND watch = 'sound'");

	while (sql_row(store, rows)) {
		const struct process owner = { .pid = sqlite3_column_int(rows, 1),
					       .start_ms = sqlite3_column_int64(rows, 2) };

		if (process_may_run(&owner))
			SQL_DO(store, "UPDATE run SET watch = 'lost' WHERE serial = ?",
			       (gint64)sqlite3_column_int64(rows, 0));
	}
}
