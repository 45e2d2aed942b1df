/* Queues for shadow's lock again and again, and holds it for that many milliseconds each time. */
#include <shadow.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	dprintf(STDOUT_FILENO, "ready\n");
	while (lckpwdf() == 0) {
		usleep((useconds_t)strtoul(argv[1], NULL, 10) * 1000);
		ulckpwdf();
	}
	return 1;
}
