#include "sweep/lane/signal_relay.h"

#include "policy/base/clock.h"
#include "policy/base/interrupt.h"
#include "snapshot/host/signal_witness.h"

#include <sys/wait.h>
#include <unistd.h>

/* timeout(1) and systemd tell the top process first, and the others a moment later. */
#define CANCEL_HOLD_MS 50

bool signal_is_cancel(int number)
{
	return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

static bool is_job_control(int number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

void signal_relay_block(struct signal_relay *relay)
{
	sigset_t all;

	*relay = (struct signal_relay){ .witness_fd = -1, .lock_fd = -1 };
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &relay->callers_mask);
}

void signal_relay_begin(struct signal_relay *relay, pid_t child)
{
	relay->child = child;
	relay->witness = signal_witness_start(relay->lock_fd, child, &relay->witness_fd);
}

/* One of the standard descriptors, if it is a terminal with that group in the foreground; or -1. */
static int terminal_of(pid_t group)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (tcgetpgrp(fd) == group)
			return fd;
	return -1;
}

/*
 * A shell with job control waits for us to stop, and will continue us. Anybody else who has stopped
 * only the child would continue only the child.
 */
static void stop_follow(struct signal_relay *relay)
{
	int number = relay->stop_signal;
	pid_t its_group = number ? getpgid(relay->child) : 0;
	int fd = number ? terminal_of(its_group) : -1;
	bool is_shells_job = getpgrp() == getpid() && getsid(0) != getpid();

	if (!number ||
	    !(relay->told_to_stop || (fd >= 0 && (is_shells_job || is_job_control(number)))))
		return;
	relay->stop_signal = 0;
	relay->told_to_stop = false;
	interrupt_suffer(number);
	/* The shell has given the terminal back to our group, which the child may have left. */
	if (fd >= 0 && tcgetpgrp(fd) == getpgrp())
		tcsetpgrp(fd, its_group);
}

bool signal_relay_reap(struct signal_relay *relay, int *wait_status)
{
	int status = 0;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0) {
		bool ended = WIFEXITED(status) || WIFSIGNALED(status);

		if (pid == relay->witness && ended)
			relay->witness = 0;
		if (pid != relay->child)
			continue;
		relay->stop_signal = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
		if (ended) {
			*wait_status = status;
			signal_witness_end(relay->witness, &relay->witness_fd);
			relay->child = relay->witness = 0;
		}
	}
	stop_follow(relay);
	return pid == 0;
}

/* The witness's copies of two signals may have merged where ours did not. */
static bool was_for_group(struct signal_relay *relay, const siginfo_t *info, bool *is_echo)
{
	struct group_signal *latest = &relay->latest[info->si_signo];
	bool may_be_echo = info->si_signo < SIGRTMIN && latest->at_ms &&
			   latest->sender == info->si_pid &&
			   clock_boot_ms() - latest->at_ms < SIGNAL_ECHO_MS;
	bool holds = signal_is_cancel(info->si_signo);
	bool witnessed = signal_witness_got(relay->witness_fd, info, holds ? CANCEL_HOLD_MS : 0);

	if (witnessed)
		*latest = (struct group_signal){ info->si_pid, clock_boot_ms() };
	*is_echo = !witnessed && may_be_echo && (holds || info->si_code == SI_KERNEL);
	return witnessed;
}

static void signal_pass(const struct signal_relay *relay, const siginfo_t *info, bool to_group)
{
	pid_t its_group = getpgid(relay->child);

	if (to_group && its_group == getpgrp())
		return;
	/* Bare, it would have led our group, and could not have left it for one of its own. */
	if (to_group && its_group == relay->child && getpgrp() == getpid())
		killpg(its_group, info->si_signo);
	else if (info->si_code == SI_QUEUE)
		sigqueue(relay->child, info->si_signo, info->si_value);
	else
		kill(relay->child, info->si_signo);
}

struct relayed signal_relay_await(struct signal_relay *relay, gint64 until_ms)
{
	gint64 wait_ms = clock_left_ms(until_ms);
	const struct timespec wait = { wait_ms / SECOND_MS, wait_ms % SECOND_MS * NS_PER_MS };
	bool is_echo = false;
	siginfo_t info;
	sigset_t all;

	sigfillset(&all);
	if (sigtimedwait(&all, &info, &wait) < 0 || (info.si_signo == SIGCHLD && info.si_code > 0))
		return (struct relayed){ 0 };

	bool to_group = relay->child && was_for_group(relay, &info, &is_echo);
	if (is_echo)
		return (struct relayed){ 0 };
	if (is_job_control(info.si_signo) || info.si_signo == SIGCONT)
		relay->told_to_stop = info.si_signo != SIGCONT;
	if (relay->child)
		signal_pass(relay, &info, to_group);
	return (struct relayed){ info.si_signo, info.si_pid, to_group };
}
