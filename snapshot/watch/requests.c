#include "snapshot/watch/requests.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

/* Well within the usual limit on descriptors. The rest wait in the socket's backlog. */
#define MOST_ASKERS 256

struct asker {
	int fd;
	bool has_asked;
	pid_t about;
	char reply; /* 0 until it has been weighed */
};

struct requests {
	int listen_fd;
	GArray *askers;
};

#define ASKER_AT(requests, i) (&g_array_index((requests)->askers, struct asker, i))

static void asker_clear(void *asker)
{
	close(((struct asker *)asker)->fd);
}

struct requests *requests_new(int listen_fd)
{
	struct requests *requests = g_new(struct requests, 1);

	requests->listen_fd = listen_fd;
	requests->askers = g_array_new(false, false, sizeof(struct asker));
	g_array_set_clear_func(requests->askers, asker_clear);
	return requests;
}

void requests_free(struct requests *requests)
{
	close(requests->listen_fd);
	g_array_unref(requests->askers);
	g_free(requests);
}

void requests_poll_fds(const struct requests *requests, GArray *poll_fds)
{
	const struct pollfd listener = { requests->askers->len < MOST_ASKERS ? requests->listen_fd
									     : -1,
					 POLLIN, 0 };

	for (guint i = 0; i < requests->askers->len; i++)
		g_array_append_vals(poll_fds,
				    &(struct pollfd){ ASKER_AT(requests, i)->fd, POLLIN, 0 }, 1);
	g_array_append_val(poll_fds, listener);
}

enum watcher_request requests_take(struct requests *requests)
{
	enum watcher_request strongest = WATCHER_REQUEST_NONE;
	struct asker newcomer = { 0 };

	while (requests->askers->len < MOST_ASKERS &&
	       (newcomer.fd = accept4(requests->listen_fd, NULL, NULL,
				      SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0)
		g_array_append_val(requests->askers, newcomer);
	for (guint i = requests->askers->len; i-- > 0;) {
		struct asker *asker = ASKER_AT(requests, i);
		ssize_t got = recv(asker->fd, &asker->about, sizeof asker->about, 0);

		if (got == sizeof asker->about && !asker->has_asked) {
			asker->has_asked = true;
			strongest = MAX(strongest, asker->about == WATCHER_QUIT
							   ? WATCHER_REQUEST_QUIT
							   : WATCHER_REQUEST_DRAIN);
		} else if (got >= 0 || errno != EAGAIN) {
			/* It has given up. */
			g_array_remove_index_fast(requests->askers, i);
		}
	}
	return strongest;
}

void requests_weigh(struct requests *requests, struct lineage *lineage)
{
	for (guint i = 0; i < requests->askers->len; i++) {
		struct asker *asker = ASKER_AT(requests, i);

		if (asker->has_asked && !asker->reply)
			asker->reply = asker->about && lineage_includes(lineage, asker->about,
									NULL) != ANSWER_NO
					       ? WATCHER_OURS
					       : WATCHER_NOT_OURS;
	}
}

bool requests_are_waiting(const struct requests *requests)
{
	for (guint i = 0; i < requests->askers->len; i++)
		if (ASKER_AT(requests, i)->reply)
			return true;
	return false;
}

void requests_finish(struct requests *requests, bool saved)
{
	for (guint i = requests->askers->len; i-- > 0;) {
		const struct asker *asker = ASKER_AT(requests, i);

		if (!asker->reply)
			continue;
		if (saved)
			send(asker->fd, &asker->reply, 1, MSG_NOSIGNAL);
		g_array_remove_index_fast(requests->askers, i);
	}
}
