#include "snapshot/host/helper_process.h"

#include "policy/base/clock.h"
#include "policy/base/descriptor.h"

#include <poll.h>
#include <unistd.h>

static void session_leave(G_GNUC_UNUSED void *unused)
{
	setsid();
}

static GString *line_await(int fd, gint64 deadline_ms)
{
	GString *line = g_string_new(NULL);
	char block[512];
	ssize_t got = 1;

	while (got > 0 && !strchr(line->str, '\n') &&
	       poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, clock_left_ms(deadline_ms)) == 1) {
		got = read(fd, block, sizeof block);
		g_string_append_len(line, block, MAX(got, 0));
	}
	return line;
}

GString *helper_process_start(const char *const *words, gint64 deadline_ms, GError **error)
{
	g_autoptr(GStrvBuilder) all = g_strv_builder_new();
	char *no_environment[] = { NULL };
	AUTO_FD int ready_fd = -1;

	/* A new program, not a fork: an open SQLite database must not cross one. */
	g_strv_builder_add_many(all, "/proc/self/exe", "sweepsafe", NULL);
	for (; *words; words++)
		g_strv_builder_add(all, *words);

	g_auto(GStrv) argv = g_strv_builder_end(all);
	return g_spawn_async_with_pipes("/", argv, no_environment,
					G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_STDERR_TO_DEV_NULL |
						G_SPAWN_CLOEXEC_PIPES,
					session_leave, NULL, NULL, NULL, &ready_fd, NULL, error)
		       ? line_await(ready_fd, deadline_ms)
		       : NULL;
}
