#include "snapshot/host/sockets.h"

#include "policy/base/descriptor.h"
#include "snapshot/host/place.h"
#include "snapshot/host/process_names.h"
#include "snapshot/host/socket_table.h"

#include <fcntl.h>
#include <netinet/tcp.h>

#define TABLE_LIMIT_BYTES ((size_t)256 << 20)
#define MAPPED_IPV4 "0000000000000000FFFF0000"
#define KEY(number) GSIZE_TO_POINTER(number)

enum { COLUMN_LOCAL = 1, COLUMN_REMOTE, COLUMN_STATE, COLUMN_INODE = 9, COLUMN_COUNT };

struct endpoint {
	unsigned port;
	bool listens, is_udp;
	char *reverse;	/* of a connection: the name of its other end. Else NULL. */
	char *listener; /* the name under which its port would be listened on */
};

struct sockets {
	struct open_files *open_files;
	GHashTable *spaces;    /* those that have been read */
	GHashTable *endpoints; /* by inode */
	GHashTable *inodes;    /* by the name of a connection's end, or of a listener */
	GPtrArray *unaccepted; /* struct endpoint: connections that have no inode yet */
	GHashTable *tables[2]; /* by enum socket_choice; NULL until they are needed */
	GHashTable *insiders;  /* inodes */
};

static void endpoint_free(void *data)
{
	struct endpoint *endpoint = data;

	g_free(endpoint->reverse);
	g_free(endpoint->listener);
	g_free(endpoint);
}

struct sockets *sockets_new(struct open_files *open_files)
{
	struct sockets *sockets = g_new0(struct sockets, 1);

	sockets->open_files = open_files;
	sockets->spaces = g_hash_table_new(NULL, NULL);
	sockets->endpoints = g_hash_table_new_full(NULL, NULL, NULL, endpoint_free);
	sockets->inodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	sockets->insiders = g_hash_table_new(NULL, NULL);
	sockets->unaccepted = g_ptr_array_new_with_free_func(endpoint_free);
	return sockets;
}

void sockets_free(struct sockets *sockets)
{
	g_hash_table_unref(sockets->spaces);
	g_hash_table_unref(sockets->endpoints);
	g_hash_table_unref(sockets->inodes);
	g_ptr_array_unref(sockets->unaccepted);
	for (size_t i = 0; i < G_N_ELEMENTS(sockets->tables); i++)
		g_clear_pointer(&sockets->tables[i], g_hash_table_unref);
	g_hash_table_unref(sockets->insiders);
	g_free(sockets);
}

/* One end may be in the table for IPv6, and the other in that for IPv4. */
static const char *address_plain(const char *address)
{
	return address + (g_str_has_prefix(address, MAPPED_IPV4) ? strlen(MAPPED_IPV4) : 0);
}

static void row_note(struct sockets *sockets, guint64 space, bool is_udp, char *line)
{
	const char *columns[COLUMN_COUNT] = { 0 };
	char *rest = NULL;

	for (int i = 0; i < COLUMN_COUNT; i++)
		if (!(columns[i] = strtok_r(i ? NULL : line, " ", &rest)))
			return;

	const char *local = address_plain(columns[COLUMN_LOCAL]), *colon = strchr(local, ':');
	const char *remote = address_plain(columns[COLUMN_REMOTE]);
	guint64 inode = g_ascii_strtoull(columns[COLUMN_INODE], NULL, 10);
	guint64 state = g_ascii_strtoull(columns[COLUMN_STATE], NULL, 16);
	if (!colon || (!inode && (is_udp || state != TCP_ESTABLISHED)))
		return;

	struct endpoint *endpoint = g_new0(struct endpoint, 1);
	endpoint->port = (unsigned)g_ascii_strtoull(colon + 1, NULL, 16);
	endpoint->is_udp = is_udp;
	endpoint->listens = state == (is_udp ? TCP_CLOSE : TCP_LISTEN);
	endpoint->listener = g_strdup_printf("%" G_GUINT64_FORMAT "%s", space, colon);
	if (!is_udp && state == TCP_LISTEN)
		g_hash_table_insert(sockets->inodes, g_strdup(endpoint->listener), KEY(inode));
	if (!is_udp && state == TCP_ESTABLISHED) {
		endpoint->reverse = g_strconcat(remote, " ", local, NULL);
		g_hash_table_insert(sockets->inodes, g_strconcat(local, " ", remote, NULL),
				    KEY(inode));
	}
	if (inode)
		g_hash_table_insert(sockets->endpoints, KEY(inode), endpoint);
	else
		g_ptr_array_add(sockets->unaccepted, endpoint);
}

static void space_read(struct sockets *sockets, pid_t pid)
{
	static const char *const tables[] = { "net/tcp", "net/tcp6", "net/udp", "net/udp6" };
	AUTO_FD int proc_fd = process_open(pid);
	struct statx space;

	if (!place_stat_target(proc_fd, "ns/net", &space) ||
	    !g_hash_table_add(sockets->spaces, KEY(space.stx_ino)))
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
		g_autoptr(GString) text = descriptor_read_at(proc_fd, tables[i], TABLE_LIMIT_BYTES);

		for (char *rest = text ? text->str : NULL, *line; (line = strsep(&rest, "\n"));)
			row_note(sockets, space.stx_ino, strstr(tables[i], "udp"), line);
	}
}

/* The inodes of the sockets among a process's files. It reads their namespace's tables. */
static GPtrArray *inodes_among(struct sockets *sockets, pid_t pid, const GArray *files)
{
	GPtrArray *inodes = g_ptr_array_new();

	for (guint i = 0; i < files->len; i++)
		if (OPEN_FILE_AT(files, i)->type == S_IFSOCK)
			g_ptr_array_add(inodes, KEY(OPEN_FILE_AT(files, i)->inode));
	if (inodes->len > 0)
		space_read(sockets, pid);
	return inodes;
}

static GPtrArray *held_by(struct sockets *sockets, pid_t pid)
{
	return inodes_among(sockets, pid, open_files_of(sockets->open_files, pid));
}

char *sockets_label(struct sockets *sockets, const struct process *process)
{
	g_autoptr(GPtrArray) inodes = held_by(sockets, process->pid);
	g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
	g_autofree char *program = process_program(process);
	GString *label = g_string_new(program);

	g_string_append_printf(label, " (pid %d)", process->pid);
	for (guint i = 0; i < inodes->len; i++) {
		const struct endpoint *end =
			g_hash_table_lookup(sockets->endpoints, inodes->pdata[i]);

		if (end && end->listens &&
		    g_hash_table_add(named, KEY(end->port * 2 + end->is_udp)))
			g_string_append_printf(label, "%s :%u%s",
					       g_hash_table_size(named) == 1 ? " on" : "",
					       end->port, end->is_udp ? "/udp" : "");
	}
	return g_string_free(label, false);
}

void sockets_add_insider(struct sockets *sockets, pid_t pid)
{
	g_autoptr(GPtrArray) inodes = held_by(sockets, pid);

	for (guint i = 0; i < inodes->len; i++)
		g_hash_table_add(sockets->insiders, inodes->pdata[i]);
}

static const struct socket_row *row_find(struct sockets *sockets, enum socket_choice choice,
					 void *inode)
{
	if (!sockets->tables[choice])
		sockets->tables[choice] = socket_table_read(choice);
	return g_hash_table_lookup(sockets->tables[choice], inode);
}

static bool is_outsiders(const struct sockets *sockets, const char *name)
{
	return !g_hash_table_contains(sockets->insiders,
				      g_hash_table_lookup(sockets->inodes, name));
}

static bool has_outside_client(const struct sockets *sockets, const struct endpoint *end)
{
	for (guint i = 0; end->listens && !end->is_udp && i < sockets->unaccepted->len; i++) {
		const struct endpoint *waiting = sockets->unaccepted->pdata[i];

		if (g_str_equal(waiting->listener, end->listener) &&
		    is_outsiders(sockets, waiting->reverse))
			return true;
	}
	return end->reverse && g_hash_table_contains(sockets->inodes, end->listener) &&
	       is_outsiders(sockets, end->reverse);
}

char *sockets_find_client(struct sockets *sockets, pid_t pid)
{
	/* Not from the table: a client may have connected since that was read. */
	g_autoptr(GArray) files = open_files_read(pid);
	g_autoptr(GPtrArray) inodes = inodes_among(sockets, pid, files);

	for (guint i = 0; i < inodes->len; i++) {
		const struct endpoint *end =
			g_hash_table_lookup(sockets->endpoints, inodes->pdata[i]);
		const struct socket_row *row = row_find(sockets, SOCKETS_UNIX, inodes->pdata[i]);

		if (row && row->peer && !g_hash_table_contains(sockets->insiders, KEY(row->peer)))
			return g_strdup("its Unix socket");
		if (end && has_outside_client(sockets, end))
			return g_strdup_printf("port %u", end->port);
	}
	return NULL;
}

GPtrArray *sockets_addresses(struct sockets *sockets, pid_t pid)
{
	g_autoptr(GPtrArray) inodes = held_by(sockets, pid);
	GPtrArray *addresses = g_ptr_array_new();

	for (guint i = 0; i < inodes->len; i++) {
		const struct socket_row *row =
			row_find(sockets, SOCKETS_LISTENING, inodes->pdata[i]);

		if (row && row->address)
			g_ptr_array_add(addresses, row->address);
	}
	return addresses;
}

void sockets_add_files(struct sockets *sockets, pid_t pid, GHashTable *file_inodes)
{
	g_autoptr(GPtrArray) inodes = held_by(sockets, pid);

	for (guint i = 0; i < inodes->len; i++) {
		const struct socket_row *row = row_find(sockets, SOCKETS_UNIX, inodes->pdata[i]);

		if (row && row->file_inode)
			g_hash_table_add(file_inodes, KEY(row->file_inode));
	}
}
