/* with-uids REAL EFFECTIVE SAVED: waits with these uids. An exec would overwrite the saved one. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static uid_t uid_read(const char *text)
{
	return (uid_t)strtoul(text, NULL, 10);
}

int main(int argc, char **argv)
{
	if (argc != 4 || setresuid(uid_read(argv[1]), uid_read(argv[2]), uid_read(argv[3])) < 0)
		return 1;
	dprintf(STDOUT_FILENO, "ready\n");
	return pause();
}
