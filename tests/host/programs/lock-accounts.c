/* Holds the lock that shadow's tools take on the account files, until it is killed. */
#include <shadow.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
	if (lckpwdf() < 0)
		return 1;
	dprintf(STDOUT_FILENO, "ready\n");
	return pause();
}
