#include "policy/base/interrupt.h"

#include "policy/base/clock.h"

#include <signal.h>
#include <sys/prctl.h>

void interrupt_defer(void)
{
	static const int numbers[] = { SIGINT, SIGTERM };
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
		struct sigaction action;

		if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&signals, numbers[i]);
	}
	sigprocmask(SIG_BLOCK, &signals, NULL);
}

bool interrupt_is_pending(void)
{
	sigset_t pending;

	return sigpending(&pending) == 0 &&
	       (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

bool interrupt_allows(gint64 deadline_ms)
{
	return clock_left_ms(deadline_ms) > 0 && !interrupt_is_pending();
}

void interrupt_suffer(int number)
{
	sighandler_t handler = signal(number, SIG_DFL);
	bool stops =
		number == SIGSTOP || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
	sigset_t one, before;

	if (!stops)
		prctl(PR_SET_DUMPABLE, 0);
	sigemptyset(&one);
	sigaddset(&one, number);
	(void)raise(number);
	sigprocmask(SIG_UNBLOCK, &one, &before);
	sigprocmask(SIG_SETMASK, &before, NULL);
	(void)signal(number, handler);
}
