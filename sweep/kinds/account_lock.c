#include "sweep/kinds/account_lock.h"

#include "policy/base/clock.h"
#include "policy/base/descriptor.h"
#include "policy/base/fault.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#define LOCK_PATH "/etc/.pwd.lock"
/* The alarm repeats, in case the first comes just before the wait begins. */
#define ALARM_REPEAT_US 10000

struct account_turn {
	int fd;
	gint64 until_us;
	bool claimed;
	GMutex mutex;
	GCond claim;
	GThread *guard;
};

int account_lock_open(GError **error)
{
	int fd = open(LOCK_PATH, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0)
		fault_errno(error, "cannot open " LOCK_PATH);
	return fd;
}

static void alarm_hear(G_GNUC_UNUSED int number)
{
}

/* Only a signal ends the wait. The probes' threads have all ended by now, so it comes to us. */
static bool queue_join(int fd, gint64 deadline_ms)
{
	int left_ms = clock_left_ms(deadline_ms);
	const struct itimerval timer = { { 0, ALARM_REPEAT_US },
					 { left_ms / SECOND_MS, left_ms % SECOND_MS * 1000 + 1 } };
	struct sigaction earlier_action;
	sigset_t only_alarm, earlier_mask;
	int result;

	sigemptyset(&only_alarm);
	sigaddset(&only_alarm, SIGALRM);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = alarm_hear }, &earlier_action);
	pthread_sigmask(SIG_UNBLOCK, &only_alarm, &earlier_mask);
	setitimer(ITIMER_REAL, &timer, NULL);
	do
		result = fcntl(fd, F_OFD_SETLKW, &(struct flock){ .l_type = F_WRLCK });
	while (result < 0 && errno == EINTR && clock_left_ms(deadline_ms) > 0);
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	pthread_sigmask(SIG_SETMASK, &earlier_mask, NULL);
	sigaction(SIGALRM, &earlier_action, NULL);
	return result == 0;
}

bool account_lock_await(int fd, gint64 deadline_ms)
{
	return fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) == 0 ||
	       queue_join(fd, deadline_ms);
}

void account_lock_release(int fd)
{
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
}

bool account_lock_is_taken(void)
{
	AUTO_FD int fd = open(LOCK_PATH, O_RDONLY | O_CLOEXEC);
	struct flock lock = { .l_type = F_WRLCK };

	return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static void *turn_guard(void *data)
{
	struct account_turn *turn = data;

	g_mutex_lock(&turn->mutex);
	while (!turn->claimed && g_cond_wait_until(&turn->claim, &turn->mutex, turn->until_us))
		continue;
	if (!turn->claimed)
		account_lock_release(turn->fd);
	g_mutex_unlock(&turn->mutex);
	return NULL;
}

struct account_turn *account_turn_keep(int fd, gint64 longest_ms)
{
	struct account_turn *turn = g_new0(struct account_turn, 1);

	turn->fd = fd;
	turn->until_us = g_get_monotonic_time() + longest_ms * G_TIME_SPAN_MILLISECOND;
	g_mutex_init(&turn->mutex);
	g_cond_init(&turn->claim);
	turn->guard = g_thread_try_new(NULL, turn_guard, turn, NULL);
	if (turn->guard)
		return turn;
	account_turn_free(turn);
	return NULL;
}

int account_turn_claim(struct account_turn *turn)
{
	int fd = turn->fd;

	g_mutex_lock(&turn->mutex);
	turn->claimed = true;
	g_cond_signal(&turn->claim);
	g_mutex_unlock(&turn->mutex);
	g_clear_pointer(&turn->guard, g_thread_join);
	g_mutex_clear(&turn->mutex);
	g_cond_clear(&turn->claim);
	g_free(turn);
	return fd;
}

void account_turn_free(struct account_turn *turn)
{
	close(account_turn_claim(turn));
}
