/* Fills in an HTTP message from its bytes. This is the only module that knows llhttp. */
#pragma once

#include "snapshot/engine/http.h"

/* Fails in a build without llhttp, in which every message is broken. */
bool http_parser_check(GError **error);

/* Returns how many bytes were the message's. It stops at the end of the head, and of the body. */
size_t http_parser_feed(struct http_message *message, const char *bytes, size_t length);
