/* Makes bytes from the host or a probe safe to show. Every report and log passes through here. */
#pragma once

#include <glib.h>

/*
 * One line of valid UTF-8. Invalid bytes, control characters, characters that steer the display,
 * the start of a command to a CI runner, and the ASCII characters in `also` are spelled as \xNN.
 */
char *text_clean(const char *raw, const char *also);

/* The end of a command's output as one short line, for a message. Not yet cleaned. */
char *text_excerpt(const GString *output);

/* "" for 1, and "s" for any other count. */
const char *text_plural(gint64 count);

/* At most 256 characters, from the kernel's generator. The alphabet's size is a power of two. */
char *text_random(const char *alphabet, size_t length);
/* Twice as many hex digits as bytes. */
char *text_random_hex(size_t bytes);

/* Adds a line to an array of strings, unless it is there. */
void text_add_line(GPtrArray *lines, const char *format, ...) G_GNUC_PRINTF(2, 3);
