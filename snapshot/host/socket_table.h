/* The kernel's table of sockets, through sock_diag. It shows only our own network namespace. */
#pragma once

#include <glib.h>

struct socket_row {
	guint64 inode;
	char *address; /* "port 80", or a Unix socket's path or @name; NULL if it has neither */
	guint64 peer;  /* of a connected Unix stream socket with a name; else 0 */
	guint64 file_inode; /* of the file that a Unix socket is bound to, or 0 */
};

enum socket_choice { SOCKETS_LISTENING, SOCKETS_UNIX };

/* Maps inodes to struct socket_row. What cannot be read is missing. */
GHashTable *socket_table_read(enum socket_choice choice);
