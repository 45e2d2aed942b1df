#include "snapshot/host/signal_witness.h"

#include "policy/base/clock.h"
#include "policy/base/descriptor.h"
#include "policy/base/syscalls.h"
#include "snapshot/host/open_files.h"
#include "snapshot/host/process.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* For a witness that somebody has stopped. */
#define REPLY_PATIENCE_MS SECOND_MS

struct question {
	int number, wait_ms;
	pid_t sender;
};

/* The kernel shows the memory of argv as the command line. */
static void title_set(void)
{
	g_auto(GStrv) words = process_strings(getpid(), "cmdline");
	size_t room = 0;

	for (char **word = words; *word; word++)
		room += strlen(*word) + 1;
	memset(program_invocation_name, 0, room);
	g_strlcpy(program_invocation_name, SIGNAL_WITNESS_NAME, room);
	prctl(PR_SET_NAME, SIGNAL_WITNESS_NAME);
}

static void others_close(int kept_fd, int lock_fd)
{
	g_autoptr(GArray) files = open_files_read(getpid());

	for (guint i = 0; i < files->len; i++)
		if (OPEN_FILE_AT(files, i)->fd != kept_fd && OPEN_FILE_AT(files, i)->fd != lock_fd)
			close(OPEN_FILE_AT(files, i)->fd);
}

static bool signal_find(const struct question *question)
{
	gint64 until_ms = clock_boot_ms() + question->wait_ms;
	siginfo_t info;
	sigset_t one;

	/* This changes nothing, but waits for a signal that is still going round the group. */
	setpgid(0, getpgrp());
	sigemptyset(&one);
	sigaddset(&one, question->number);
	for (;;) {
		const struct timespec wait = { 0, clock_left_ms(until_ms) * NS_PER_MS };

		if (sigtimedwait(&one, &info, &wait) > 0) {
			if (info.si_pid == question->sender)
				return true;
		} else if (errno != EINTR) {
			return false;
		}
	}
}

G_GNUC_NORETURN static void witness_serve(int fd, int lock_fd, pid_t sibling)
{
	struct question question;

	title_set();
	others_close(fd, lock_fd);

	int sibling_fd = lock_fd < 0 ? -1 : sys_pidfd_open(sibling, 0);
	while (recv(fd, &question, sizeof question, 0) == sizeof question)
		send(fd, &(bool){ signal_find(&question) }, sizeof(bool), MSG_NOSIGNAL);
	if (sibling_fd >= 0 && chdir("/") == 0)
		poll(&(struct pollfd){ sibling_fd, POLLIN, 0 }, 1, -1);
	_exit(0);
}

pid_t signal_witness_start(int lock_fd, pid_t sibling, int *fd)
{
	int ends[2] = { -1, -1 };
	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;

	if (pid == 0) {
		close(ends[0]);
		witness_serve(ends[1], lock_fd, sibling);
	}
	descriptor_close(&ends[1]);
	if (pid < 0)
		descriptor_close(&ends[0]);
	*fd = ends[0];
	return MAX(pid, 0);
}

bool signal_witness_got(int fd, const siginfo_t *info, int wait_ms)
{
	const struct question question = { info->si_signo, wait_ms, info->si_pid };
	bool got = false;

	/* Replies that came too late. */
	while (recv(fd, &got, sizeof got, MSG_DONTWAIT) > 0)
		continue;
	return send(fd, &question, sizeof question, MSG_NOSIGNAL | MSG_DONTWAIT) > 0 &&
	       poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, (int)(wait_ms + REPLY_PATIENCE_MS)) ==
		       1 &&
	       recv(fd, &got, sizeof got, 0) > 0 && got;
}

void signal_witness_end(pid_t pid, int *fd)
{
	descriptor_close(fd);
	if (pid > 0 && kill(pid, SIGKILL) == 0)
		waitpid(pid, NULL, 0);
}
