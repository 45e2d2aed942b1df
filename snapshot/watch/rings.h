/*
 * The perf rings, one for each CPU, that all the watchers of a state directory read.
 *
 * The kernel writes a record once for each perf event, so a new watcher copies the descriptors of
 * any other, even a suspended one, and opens its own only if it can find none. The rings are mapped
 * read-only, so the kernel overwrites old records and waits for nobody. Each watcher keeps its own
 * place in them, and they last until the last watcher has gone.
 */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdbool.h>

struct ring {
	int fd;
	const struct perf_event_mmap_page *page;
	guint64 read_to;
};

typedef struct rings {
	GArray *all; /* struct ring */
	size_t page_bytes, ring_bytes;
	int wake_fd;	/* an eventfd that comes with the rings, and is never read */
	int wait_fd;	/* this watcher's own epoll on that */
	int holders_fd; /* -1 if they are not on offer to others */
} Rings;

#define RING_AT(rings, i) (&g_array_index((rings)->all, struct ring, i))

/* With a state_fd of -1 they are not shared. */
struct rings *rings_open(int state_fd, GError **error);
void rings_close(struct rings *rings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rings, rings_close)

/* Appends the struct pollfd that tell of a ring that is filling up. */
void rings_poll_fds(const struct rings *rings, GArray *poll_fds);
/* Takes those after each poll. The kernel tells only one watcher, which must tell the others. */
void rings_relay(const struct rings *rings, const struct pollfd *slots);

/* Whether each online CPU has a ring that still runs. One stops for good if its CPU goes offline.
 */
bool rings_cover_cpus(const struct rings *rings);
