/*
 * lock-in-turn MILLISECONDS [awaited]: queues for shadow's lock again and again, and holds it for
 * that long each time. With "awaited", the time counts from when somebody waits for the lock.
 */
#include <shadow.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int is_awaited(void)
{
	struct stat status;
	char line[256], inode[32];
	int found = 0;

	if (stat("/etc/.pwd.lock", &status) < 0)
		return 0;
	(void)snprintf(inode, sizeof inode, ":%lu ", (unsigned long)status.st_ino);

	FILE *locks = fopen("/proc/locks", "re");
	if (!locks)
		return 0;
	while (fgets(line, sizeof line, locks))
		found |= strstr(line, "->") && strstr(line, inode);
	(void)fclose(locks);
	return found;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	dprintf(STDOUT_FILENO, "ready\n");
	while (lckpwdf() == 0) {
		while (argc > 2 && !is_awaited())
			usleep(5000);
		usleep((useconds_t)strtoul(argv[1], NULL, 10) * 1000);
		ulckpwdf();
		if (argc > 2)
			usleep(20000);
	}
	return 1;
}
