/* Removes IPC objects, which the uid's next owner would otherwise inherit. */
#include "snapshot/kinds/ipc.h"
#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "sweep/kinds/owned.h"

#include <errno.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <unistd.h>

static int object_remove(const char *name)
{
	const char *key = strchr(name, ' ') + 1;
	int id = (int)g_ascii_strtoll(key, NULL, 10);

	if (g_str_has_prefix(name, "shm "))
		return shmctl(id, IPC_RMID, NULL);
	if (g_str_has_prefix(name, "sem "))
		return semctl(id, 0, IPC_RMID);
	if (g_str_has_prefix(name, "msg "))
		return msgctl(id, IPC_RMID, NULL);

	AUTO_FD int queues_fd = ipc_open_queues();
	return unlinkat(queues_fd, key, 0);
}

static STEP(objects_remove)
{
	for (guint i = 0; i < found->len; i++)
		if (object_remove(PART_AT(found, i)->name) < 0 && errno != EINVAL &&
		    errno != EIDRM && errno != ENOENT)
			return fault_errno(error, "cannot remove the IPC object %s",
					   PART_AT(found, i)->name);
	return true;
}

const struct remover ipc_remover = { .sift = owned_spare_outsiders, .take = objects_remove };
