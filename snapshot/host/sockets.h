/* The ports on which a process listens, and who is connected to it. */
#pragma once

#include "snapshot/host/open_files.h"
#include "snapshot/host/process.h"

/* Reads each network namespace's tables once, when they are first needed. */
typedef struct sockets Sockets;

struct sockets *sockets_new(struct open_files *open_files);
void sockets_free(struct sockets *sockets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sockets, sockets_free)

/* "redis-server (pid 412) on :6379" */
char *sockets_label(struct sockets *sockets, const struct process *process);

/* Counts the process among those whose connections are the job's own. */
void sockets_add_insider(struct sockets *sockets, pid_t pid);
/* Where somebody else is connected to it, such as "port 80"; or NULL. */
char *sockets_find_client(struct sockets *sockets, pid_t pid);

/* Where it listens, as socket_table.h spells that. The strings are borrowed. */
GPtrArray *sockets_addresses(struct sockets *sockets, pid_t pid);
/* Adds the inode numbers of the files that its Unix sockets are bound to. */
void sockets_add_files(struct sockets *sockets, pid_t pid, GHashTable *file_inodes);
