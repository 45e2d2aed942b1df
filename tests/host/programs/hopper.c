/* Forks and exits without end, so that its pid is stale by the time anybody has read it. */
#include <unistd.h>

int main(void)
{
	for (;;)
		if (fork() > 0)
			_exit(0);
}
