#include "snapshot/watch/link.h"

#include "policy/base/clock.h"
#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "policy/base/text.h"
#include "snapshot/host/helper_process.h"
#include "snapshot/host/suspension.h"
#include "snapshot/watch/requests.h"
#include "snapshot/watch/watcher.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define LONGEST_DRAIN_MS (5 * SECOND_MS)
#define SHORTEST_DRAIN_MS 200
#define SUSPENSION_CHECK_MS 10

bool link_start(struct store *store, const struct run *run, gint64 deadline_ms, char **warning,
		GError **error)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autofree char *opener = g_strdup_printf("--owner=%d", getpid());

	g_strv_builder_add_many(builder, WATCHER_COMMAND, "--run", run->id, "--state-dir",
				store_directory(store), opener,
				run->owner_jobs == OWNER_ONE_JOB ? "--one-job" : NULL, NULL);
	for (char **flag = run->exit_flags; flag && *flag; flag++)
		g_strv_builder_add(builder, *flag);

	g_auto(GStrv) words = g_strv_builder_end(builder);
	g_autoptr(GString) line =
		helper_process_start((const char *const *)words, deadline_ms, error);
	g_autoptr(Run) started = NULL;

	if (!line)
		return false;

	g_autofree char *said = text_excerpt(line);
	if (!runs_find(store, run->id, &started, error))
		return false;
	if (started && started->watch >= WATCH_SOUND && strchr(line->str, '\n')) {
		*warning = *said ? g_strdup(g_strchomp(line->str)) : NULL;
		return true;
	}
	/* One that starts late has missed writes, so it must not come to be believed. */
	if (!strchr(line->str, '\n') && !runs_set_watch(store, run, WATCH_LOST, error))
		return false;
	return fault(error, "%s", *said ? said : "it did not start");
}

/* The socket on which the reply will come, or -1 if the question is already settled. */
static int question_send(const struct store *store, struct link_question *question)
{
	int fd = watcher_socket_open(store, question->run, false);

	question->reply = LINK_SILENT;
	if (fd < 0 ? errno == ENOENT || errno == ECONNREFUSED
		   : send(fd, &question->about, sizeof question->about, MSG_NOSIGNAL) < 0) {
		question->reply = LINK_ENDED;
		descriptor_close(&fd);
	}
	return fd;
}

static enum link_reply reply_read(int fd)
{
	char reply = 0;
	ssize_t got = recv(fd, &reply, 1, 0);

	/* A reset means that it exited with our request unread. */
	if (got <= 0)
		return got < 0 && errno == ECONNRESET ? LINK_ENDED : LINK_SILENT;
	return reply == WATCHER_OURS ? LINK_DRAINED_AND_OURS : LINK_DRAINED;
}

static bool listener_is_suspended(int fd)
{
	struct ucred listener;
	socklen_t size = sizeof listener;

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &listener, &size) == 0 &&
	       suspension_holds(listener.pid);
}

void link_drain_all(const struct store *store, struct link_question *questions, guint count,
		    gint64 deadline_ms)
{
	g_autofree struct pollfd *slots = g_new(struct pollfd, count);
	gint64 left_ms = clock_left_ms(deadline_ms);
	gint64 end_ms = clock_boot_ms() + CLAMP(left_ms, SHORTEST_DRAIN_MS, LONGEST_DRAIN_MS);
	guint waiting = 0;

	for (guint i = 0; i < count; i++) {
		slots[i] = (struct pollfd){ question_send(store, &questions[i]), POLLIN, 0 };
		waiting += slots[i].fd >= 0;
	}
	for (int pause_ms = SUSPENSION_CHECK_MS; waiting > 0;) {
		int ready = poll(slots, count, MIN(pause_ms, clock_left_ms(end_ms)));
		bool late = clock_left_ms(end_ms) == 0;

		for (guint i = 0; i < count; i++) {
			if (slots[i].fd < 0)
				continue;
			if (ready > 0 && slots[i].revents)
				questions[i].reply = reply_read(slots[i].fd);
			else if (!late && (ready != 0 || !listener_is_suspended(slots[i].fd)))
				continue;
			descriptor_close(&slots[i].fd);
			waiting--;
		}
		/* Watchers that are merely slow need the CPU more than we do. */
		if (ready == 0)
			pause_ms *= 2;
	}
}

enum link_reply link_drain(const struct store *store, const struct run *run, pid_t about,
			   gint64 deadline_ms)
{
	struct link_question question = { .run = run, .about = about };

	link_drain_all(store, &question, 1, deadline_ms);
	return question.reply;
}

void link_drain_open_runs(struct store *store)
{
	g_autoptr(GPtrArray) runs = runs_unclosed(store, NULL);
	guint count = runs ? runs->len : 0;
	g_autofree struct link_question *questions = g_new0(struct link_question, count);

	for (guint i = 0; i < count; i++)
		questions[i].run = runs->pdata[i];
	link_drain_all(store, questions, count, clock_boot_ms());
}

void link_stop(const struct store *store, const struct run *run)
{
	AUTO_FD int fd = watcher_socket_open(store, run, false);
	g_autofree char *name = watcher_socket_name(run);
	const pid_t request = WATCHER_QUIT;

	if (fd >= 0)
		send(fd, &request, sizeof request, MSG_NOSIGNAL);
	unlinkat(store_directory_fd(store), name, 0);
}
