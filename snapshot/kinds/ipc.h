/* The IPC objects that a uid owns. Each is named "shm ID", "sem ID", "msg ID" or "mqueue NAME". */
#pragma once

#include "snapshot/kinds/observer.h"

/* All of them, as parts: "shm ID", its owner, and id.ipc. */
const GArray *ipc_objects(struct host_view *host_view, GError **error);

/* The POSIX message queues as a directory, whether or not they are mounted. -1 if out of reach. */
int ipc_open_queues(void);
