#include "snapshot/engine/clients.h"

#include "snapshot/engine/address.h"
#include "snapshot/host/open_files.h"
#include "snapshot/host/socket_table.h"

#include <sys/stat.h>

GHashTable *clients_connections(const char *engine)
{
	GHashTable *connections = g_hash_table_new(NULL, NULL);
	struct stat status;

	if (g_str_equal(engine, ADDRESS_PODMAN) || stat(engine, &status) < 0)
		return connections;

	g_autoptr(GHashTable) rows = socket_table_read(SOCKETS_UNIX);
	g_autoptr(GList) all = g_hash_table_get_values(rows);
	for (const GList *item = all; item; item = item->next) {
		const struct socket_row *row = item->data;

		/* The table has 32 bits of an inode, and another file system may use the number. */
		if (row->peer && row->file_inode == (guint32)status.st_ino && row->address &&
		    address_is_same(row->address, engine))
			g_hash_table_add(connections, GSIZE_TO_POINTER(row->peer));
	}
	return connections;
}

bool clients_include(const char *engine, GHashTable *connections, const struct process *process,
		     bool by_name)
{
	if (by_name && g_str_has_prefix(process->name,
					g_str_equal(engine, ADDRESS_PODMAN) ? "podman" : "docker"))
		return true;
	if (g_hash_table_size(connections) == 0 || g_str_equal(process->name, "sweepsafe"))
		return false;

	g_autoptr(GArray) files = open_files_read(process->pid);
	for (guint i = 0; i < files->len; i++)
		if (OPEN_FILE_AT(files, i)->type == S_IFSOCK &&
		    g_hash_table_contains(connections,
					  GSIZE_TO_POINTER(OPEN_FILE_AT(files, i)->inode)))
			return true;
	return false;
}
