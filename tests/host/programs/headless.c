/* Ends its first thread while another runs on. /proc then shows a zombie with no root. */
#include <pthread.h>
#include <unistd.h>

static void *idle(void *unused)
{
	pause();
	return unused;
}

int main(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, idle, NULL) != 0)
		return 1;
	pthread_exit(NULL);
}
