/* Reads a regular file of any size in constant memory. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef void (*stream_consumer)(const char *bytes, size_t length, void *data);

/* Refuses anything else, such as a FIFO, without waiting. The error does not name the path. */
int stream_open(const char *path, GError **error);

/*
 * Each block begins with the last overlap_bytes of the one before it. What is appended after the
 * reading has begun is left out, so that a log that is still growing has an end.
 */
bool stream_read(int fd, size_t overlap_bytes, stream_consumer consume, void *data, GError **error);
