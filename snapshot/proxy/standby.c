#include "snapshot/proxy/standby.h"

#include "policy/base/clock.h"
#include "policy/base/descriptor.h"
#include "policy/base/fault.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Where a proxy has the two ends of the pair. */
#define SENDING_FD 8
#define RECEIVING_FD 9
#define LISTENERS_BYTES (STANDBY_LISTENERS * sizeof(int))
/* One that dies as it starts must not keep a processor busy. */
#define SHORTEST_LIFE_MS 200

struct parcel {
	char byte;
	struct iovec text;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(LISTENERS_BYTES)];
	struct msghdr message;
};

static void parcel_init(struct parcel *parcel)
{
	*parcel = (struct parcel){ .text = { &parcel->byte, 1 },
				   .message = { .msg_iov = &parcel->text,
						.msg_iovlen = 1,
						.msg_control = parcel->control,
						.msg_controllen = sizeof parcel->control } };
}

bool standby_leave(const int listeners[STANDBY_LISTENERS], GError **error)
{
	struct parcel parcel;
	struct cmsghdr *header = (struct cmsghdr *)parcel.control;

	parcel_init(&parcel);
	*header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(LISTENERS_BYTES),
				    .cmsg_level = SOL_SOCKET,
				    .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(header), listeners, LISTENERS_BYTES);
	return sendmsg(SENDING_FD, &parcel.message, MSG_NOSIGNAL) == 1 ||
	       fault_errno(error, "cannot leave its sockets with its standby");
}

/* A peek gives copies of the descriptors, and leaves the message for the next proxy. */
bool standby_find(int listeners[STANDBY_LISTENERS])
{
	struct parcel parcel;
	struct cmsghdr *header = (struct cmsghdr *)parcel.control;

	parcel_init(&parcel);
	if (recvmsg(RECEIVING_FD, &parcel.message, MSG_PEEK | MSG_DONTWAIT | MSG_CMSG_CLOEXEC) !=
		    1 ||
	    header->cmsg_len != CMSG_LEN(LISTENERS_BYTES))
		return false;
	memcpy(listeners, CMSG_DATA(header), LISTENERS_BYTES);
	return true;
}

static pid_t proxy_spawn(const char *const *argv, const int pair[2])
{
	pid_t pid = fork();

	if (pid != 0)
		return pid;
	if (setsid() > 0 && dup2(pair[0], SENDING_FD) >= 0 && dup2(pair[1], RECEIVING_FD) >= 0)
		execv("/proc/self/exe", (char *const *)argv);
	_exit(FAULT_FAILED);
}

bool standby_run(const char *const *argv, GError **error)
{
	AUTO_FD int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	int pair[2], status = 0;

	/* As the proxy does, it outlasts a cancelled job's first signals. */
	(void)signal(SIGINT, SIG_IGN);
	(void)signal(SIGHUP, SIG_IGN);
	(void)signal(SIGCHLD, SIG_DFL);
	if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, pair) < 0)
		return fault_errno(error, "cannot make a socket pair");
	for (bool first = true;; first = false) {
		gint64 earliest_ms = clock_boot_ms() + SHORTEST_LIFE_MS;
		pid_t pid = proxy_spawn(argv, pair);

		if (pid < 0 && first)
			return fault_errno(error, "cannot start the proxy");
		dup2(null_fd, STDOUT_FILENO);
		if (pid > 0 && waitpid(pid, &status, 0) == pid && WIFEXITED(status) &&
		    WEXITSTATUS(status) != STANDBY_REPLACE)
			return true;
		clock_pause(SHORTEST_LIFE_MS, earliest_ms);
	}
}
