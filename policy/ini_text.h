/* Reads INI text as people save it, with line numbers. Knows no key. Does no I/O. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct ini_line {
	unsigned number;
	const char *section; /* "" before the first header */
	const char *key;     /* NULL for a header */
	const char *value;
};

typedef bool (*ini_line_handler)(const struct ini_line *line, void *data, GError **error);

/* Stops at the first fault, its own or the handler's, and puts "PATH:LINE: " before it. */
bool ini_text_read(const char *path, const char *text, size_t length, ini_line_handler handler,
		   void *data, GError **error);
