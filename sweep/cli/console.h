/* All that the program prints. Foreign text in a message is cleaned here. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* "sweepsafe: MESSAGE" on stderr. */
void console_say(const char *format, ...) G_GNUC_PRINTF(1, 2);
void console_warn(const GPtrArray *warnings);
/* Says the error, and gives the exit status for it. */
int console_fail(const GError *error);

/* Writes finished text to the file, which it replaces atomically, or given NULL to fd. */
bool console_deliver(const GString *text, const char *path, int fd, GError **error);
/* The same to stdout, as an exit status. */
int console_print(const GString *text);

bool console_has_colour(int fd);

/* One line on a terminal's stderr that tells of long work. All zero at first. */
struct progress {
	gint64 next_ms;
	bool shown;
};

/* `data` is a struct progress. */
void console_progress(const char *doing, const char *agent, guint done, guint total, void *data);
void console_progress_end(struct progress *progress);
