#include "snapshot/host/socket_table.h"

#include "policy/base/descriptor.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>

static void row_free(void *row)
{
	g_free(((struct socket_row *)row)->address);
	g_free(row);
}

/* NULL for a relative path, which says nothing. */
static char *unix_address(const char *name, size_t length)
{
	if (length > 1 && !*name)
		return g_strdup_printf("@%.*s", (int)length - 1, name + 1);
	return length > 0 && *name == '/' ? g_strndup(name, length) : NULL;
}

/* An accepted socket has its listener's name, and a client's has none. */
static void unix_row_fill(struct socket_row *row, struct nlmsghdr *header)
{
	struct unix_diag_msg *message = NLMSG_DATA(header);
	size_t left = header->nlmsg_len - NLMSG_LENGTH(sizeof *message);
	guint32 peer = 0;
	bool named = false;

	for (struct rtattr *field = (struct rtattr *)(message + 1); RTA_OK(field, left);
	     field = RTA_NEXT(field, left)) {
		named |= field->rta_type == UNIX_DIAG_NAME;
		if (field->rta_type == UNIX_DIAG_NAME && !row->address)
			row->address = unix_address(RTA_DATA(field), RTA_PAYLOAD(field));
		if (field->rta_type == UNIX_DIAG_PEER)
			peer = *(guint32 *)RTA_DATA(field);
		if (field->rta_type == UNIX_DIAG_VFS)
			row->file_inode = ((struct unix_diag_vfs *)RTA_DATA(field))->udiag_vfs_ino;
	}
	row->inode = message->udiag_ino;
	row->peer = named && message->udiag_type != SOCK_DGRAM ? peer : 0;
}

static void row_add(GHashTable *rows, struct nlmsghdr *header)
{
	const struct inet_diag_msg *message = NLMSG_DATA(header);
	struct socket_row *row = g_new0(struct socket_row, 1);

	if (message->idiag_family == AF_UNIX) {
		unix_row_fill(row, header);
	} else {
		row->inode = message->idiag_inode;
		row->address = g_strdup_printf("port %u", ntohs(message->id.idiag_sport));
	}
	g_hash_table_insert(rows, GSIZE_TO_POINTER(row->inode), row);
}

static void family_read(GHashTable *rows, guint8 family, guint32 states)
{
	AUTO_FD int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	struct {
		struct nlmsghdr header;
		union {
			struct inet_diag_req_v2 inet;
			struct unix_diag_req local;
		};
	} query = { .header = { .nlmsg_len = sizeof query,
				.nlmsg_type = SOCK_DIAG_BY_FAMILY,
				.nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP },
		    .inet = { .sdiag_family = family,
			      .sdiag_protocol = IPPROTO_TCP,
			      .idiag_states = states } };
	long buffer[4096];

	if (family == AF_UNIX)
		query.local =
			(struct unix_diag_req){ .sdiag_family = AF_UNIX,
						.udiag_states = states,
						.udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER |
							      UDIAG_SHOW_VFS };
	if (fd < 0 || send(fd, &query, sizeof query, 0) < 0)
		return;
	for (ssize_t length; (length = recv(fd, buffer, sizeof buffer, MSG_DONTWAIT)) > 0;)
		for (struct nlmsghdr *header = (struct nlmsghdr *)buffer; NLMSG_OK(header, length);
		     header = NLMSG_NEXT(header, length))
			if (header->nlmsg_type == SOCK_DIAG_BY_FAMILY)
				row_add(rows, header);
}

GHashTable *socket_table_read(enum socket_choice choice)
{
	GHashTable *rows = g_hash_table_new_full(NULL, NULL, NULL, row_free);

	family_read(rows, AF_UNIX, choice == SOCKETS_UNIX ? G_MAXUINT32 : 1U << TCP_LISTEN);
	if (choice == SOCKETS_LISTENING) {
		family_read(rows, AF_INET, 1U << TCP_LISTEN);
		family_read(rows, AF_INET6, 1U << TCP_LISTEN);
	}
	return rows;
}
