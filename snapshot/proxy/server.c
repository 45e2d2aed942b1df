#include "snapshot/proxy/server.h"

#include "policy/base/clock.h"
#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "policy/base/syscalls.h"
#include "policy/base/text.h"
#include "snapshot/proxy/access.h"
#include "snapshot/proxy/handout.h"
#include "snapshot/proxy/intent.h"
#include "snapshot/proxy/litter.h"
#include "snapshot/proxy/pump.h"
#include "snapshot/proxy/record.h"
#include "snapshot/proxy/standby.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#define PATIENCE_MS (30 * SECOND_MS)
#define PAUSE_MS 5
/* `run` closes its run a moment before it exits. */
#define OWNER_GRACE_MS (2 * SECOND_MS)
/* A TERM for all of a service's processes reaches the standby within this time. */
#define STANDBY_GRACE_MS 200
#define FIRST_LOOK_MS 20
#define RAREST_LOOK_MS (10 * SECOND_MS)

enum { SLOT_CLIENTS, SLOT_CONTROL, SLOT_OWNER, SLOT_SIGNAL, SLOT_COUNT };

struct server {
	struct proxy_paths paths;
	struct record *record;
	struct pollfd slots[SLOT_COUNT];
	pid_t standby;
	int connections; /* atomic */
};

struct connection {
	struct server *server;
	int fd;
	void (*serve)(struct server *server, int fd);
};

static void refusal_send(int fd, const char *status, const GError *error)
{
	g_autofree char *message = text_clean(error->message, "");
	g_autofree char *text = g_strdup_printf(
		"HTTP/1.1 %s\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n"
		"sweepsafe's proxy: %s\n",
		status, message);
	char request[4096];

	/* A client takes an answer that comes before its request for a fault. */
	if (poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, SECOND_MS) == 1 &&
	    recv(fd, request, sizeof request, 0) > 0)
		send(fd, text, strlen(text), MSG_NOSIGNAL);
}

static void client_serve(struct server *server, int fd)
{
	struct ucred peer = { 0 };
	socklen_t size = sizeof peer;
	g_auto(RecordClient) client = { 0 };

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	record_client_init(&client, server->record, peer.pid);

	AUTO_FD int engine_fd =
		access_connect(server->paths.engine, fd, clock_boot_ms() + PATIENCE_MS);
	bool is_down = engine_fd < 0 && errno != EACCES;
	g_autoptr(GError) error = NULL;
	if (engine_fd < 0)
		fault_errno(&error, "cannot connect to %s", server->paths.engine);
	if (engine_fd >= 0 && intent_check(&server->paths, peer.pid, &error))
		pump_run(&client.hooks, fd, engine_fd);
	else
		refusal_send(fd, is_down ? "502 Bad Gateway" : "403 Forbidden", error);
}

static void control_serve(struct server *server, int fd)
{
	gint64 deadline_ms = clock_boot_ms() + PATIENCE_MS;
	char request = 0;

	if (poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, SECOND_MS) != 1 ||
	    recv(fd, &request, 1, 0) != 1)
		return;
	if (request == PROXY_QUIT)
		kill(getpid(), SIGUSR1);
	while (request == PROXY_SETTLE && record_is_waiting(server->record))
		if (!clock_pause(PAUSE_MS, deadline_ms))
			return;

	g_autoptr(json_t) reply = request == PROXY_USES ? record_uses(server->record) : json_true();
	g_autofree char *text = json_dumps(reply, JSON_COMPACT | JSON_ENCODE_ANY);
	/* The asker has a deadline, and hangs up at it. */
	if (text && fcntl(fd, F_SETFL, 0) == 0)
		descriptor_write(fd, text, strlen(text));
}

static void *connection_run(void *data)
{
	g_autofree struct connection *connection = data;

	if (connection->serve)
		connection->serve(connection->server, connection->fd);
	close(connection->fd);
	g_atomic_int_add(&connection->server->connections, -1);
	return NULL;
}

static void connection_accept(struct server *server, int slot, void (*serve)(struct server *, int))
{
	if (!server->slots[slot].revents)
		return;

	int fd = accept4(server->slots[slot].fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (fd < 0) {
		/* Out of descriptors, the client waits in the backlog. */
		clock_pause(PAUSE_MS, G_MAXINT64);
		return;
	}

	struct connection *connection = g_new(struct connection, 1);
	*connection = (struct connection){ server, fd, serve };
	g_atomic_int_inc(&server->connections);

	g_autoptr(GThread) thread = g_thread_try_new("sweepsafe", connection_run, connection, NULL);
	if (!thread) {
		connection->serve = NULL;
		connection_run(connection);
	}
}

/* Accepts connections until that time. Returns a signal, SIGCHLD for the owner's end, or 0. */
static int serve_until(struct server *server, gint64 end_ms)
{
	struct signalfd_siginfo info;

	do {
		if (poll(server->slots, SLOT_COUNT, clock_left_ms(end_ms)) <= 0)
			continue;
		connection_accept(server, SLOT_CLIENTS, client_serve);
		connection_accept(server, SLOT_CONTROL, control_serve);
		if (server->slots[SLOT_SIGNAL].revents &&
		    read(server->slots[SLOT_SIGNAL].fd, &info, sizeof info) > 0)
			return (int)info.ssi_signo;
		if (server->slots[SLOT_OWNER].revents) {
			descriptor_close(&server->slots[SLOT_OWNER].fd);
			return SIGCHLD;
		}
	} while (clock_left_ms(end_ms) > 0);
	return 0;
}

/* A container that has the engine's own socket loses it too when the engine stops. */
static bool is_needed(struct server *server)
{
	const struct proxy_paths *paths = &server->paths;

	if (g_atomic_int_get(&server->connections) > 0)
		return true;
	if (!record_has_lent(server->record))
		return false;

	AUTO_FD int fd = api_connect(paths->engine, 0);
	return (fd >= 0 || errno == EAGAIN) &&
	       paths_is_bound(paths->engine, paths->bound, true) != ANSWER_NO;
}

/* A container reaches the listener by its inode, whatever becomes of the path. */
static void linger(struct server *server)
{
	gint64 grace_end_ms = clock_boot_ms() + OWNER_GRACE_MS;

	for (gint64 pause_ms = FIRST_LOOK_MS;
	     is_needed(server) ||
	     (server->slots[SLOT_OWNER].fd >= 0 && clock_left_ms(grace_end_ms) > 0);
	     pause_ms = MIN(2 * pause_ms, RAREST_LOOK_MS))
		if (serve_until(server, clock_boot_ms() + pause_ms) == SIGTERM)
			return;
}

static bool endings_open(struct server *server, const struct run *run, GError **error)
{
	sigset_t signals;

	/* A cancelled job's INT or HUP comes before its last calls to the engine. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGUSR1);
	server->slots[SLOT_SIGNAL].fd = signalfd(-1, &signals, SFD_CLOEXEC);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGPIPE);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	server->slots[SLOT_OWNER].fd = sys_pidfd_open(run->owner.pid, 0);
	if (!process_may_run(&run->owner))
		descriptor_close(&server->slots[SLOT_OWNER].fd);
	for (int i = 0; i < SLOT_COUNT; i++)
		server->slots[i].events = POLLIN;
	return server->slots[SLOT_SIGNAL].fd >= 0 || fault_errno(error, "cannot watch for signals");
}

static bool listeners_open(const struct server *server, const struct run *run, int *listeners,
			   GError **error)
{
	const struct proxy_paths *paths = &server->paths;

	if (run->state != RUN_OPENING)
		return fault(error, "a proxy starts only with its run");
	if (server->slots[SLOT_OWNER].fd < 0)
		return fault(error, "the owner has exited");
	if ((listeners[SLOT_CONTROL] = paths_listen(paths->control, error)) >= 0 &&
	    (listeners[SLOT_CLIENTS] = paths_listen(paths->socket, error)) >= 0 &&
	    access_copy(paths->engine, paths->socket, error) &&
	    (paths_point(paths->behind, paths->engine) ||
	     fault_errno(error, "cannot make %s", paths->behind)) &&
	    standby_leave(listeners, error))
		return true;
	unlink(paths->control);
	unlink(paths->socket);
	unlink(paths->behind);
	return false;
}

/* The same while the owner runs. A TERM for the proxy alone only has it replaced. */
static int job_serve_until(struct server *server, gint64 end_ms)
{
	int ending = server->slots[SLOT_OWNER].fd < 0 ? SIGCHLD : serve_until(server, end_ms);

	if (ending != SIGTERM)
		return ending;
	serve_until(server, clock_boot_ms() + STANDBY_GRACE_MS);
	if (getppid() == server->standby && server->slots[SLOT_OWNER].fd >= 0)
		_exit(STANDBY_REPLACE);
	return ending;
}

static _Noreturn void serve(struct server *server, struct store *store, const struct run *run)
{
	int ending = run->state == RUN_CLOSED
			     ? 0
			     : job_serve_until(server, run->started_ms + run->ttl_ms -
							       store_boot_ms(store));
	gint64 deadline_ms = clock_boot_ms() + (ending == SIGTERM ? SECOND_MS : PATIENCE_MS);

	record_close(server->record);
	while (record_is_waiting(server->record) && clock_left_ms(deadline_ms) > 0)
		serve_until(server, clock_boot_ms() + PAUSE_MS);
	if (record_has_lent(server->record))
		paths_point(server->paths.bound, server->paths.engine);
	/* The job has the variable for as long as it runs, and a link would ignore its contexts. */
	while (ending != SIGTERM && ending != SIGCHLD && handout_find(&server->paths, NULL))
		ending = job_serve_until(server, clock_boot_ms() + DAY_MS);
	paths_point(server->paths.socket, server->paths.engine);
	handout_mend(&server->paths);
	if (ending != SIGTERM)
		linger(server);
	unlink(server->paths.control);
	/* Threads may still run, and one that awaits an answer would use the store. */
	if (!record_is_waiting(server->record))
		litter_prune(store);
	_exit(0);
}

bool server_run(struct store *store, const struct run *run, const char *engine, int ready_fd,
		GError **error)
{
	struct server server = { .standby = getppid() };
	AUTO_FD int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	int listeners[STANDBY_LISTENERS] = { -1, -1 };
	bool takes_over = standby_find(listeners);
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	paths_init(&server.paths, store, run->id, engine);
	if (!endings_open(&server, run, error) ||
	    (!takes_over && !listeners_open(&server, run, listeners, error))) {
		paths_clear(&server.paths);
		return false;
	}
	for (int i = 0; i < STANDBY_LISTENERS; i++)
		server.slots[i].fd = listeners[i];
	server.record = record_new(store, run, &server.paths, takes_over);
	json_object_seed(0);
	descriptor_write(ready_fd, "\n", 1);
	dup2(null_fd, ready_fd);
	serve(&server, store, run);
}
