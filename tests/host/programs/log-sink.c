/* Stands in for syslogd: prints each message that comes to /dev/log, and then a line break. */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int main(void)
{
	const struct sockaddr_un address = { AF_UNIX, "/dev/log" };
	int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
	char message[65536];

	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof address) < 0)
		return 1;
	dprintf(STDOUT_FILENO, "ready\n");
	for (ssize_t got; (got = recv(fd, message, sizeof message, 0)) >= 0;)
		dprintf(STDOUT_FILENO, "%.*s\n", (int)got, message);
	return 1;
}
