/* signal-log [--own-group]: says "ready", and then the number of each signal, until RTMAX comes. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	sigset_t all;

	(void)argv;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	if (argc > 1)
		setpgid(0, 0);
	dprintf(STDOUT_FILENO, "ready\n");
	for (int number; (number = sigwaitinfo(&all, NULL)) != SIGRTMAX;)
		dprintf(STDOUT_FILENO, "got %d\n", number);
	return 0;
}
