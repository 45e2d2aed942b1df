/* One HTTP/1 message, read as its bytes come. No I/O. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum { HTTP_OK = 200, HTTP_NOT_FOUND = 404 };

/* UNTIL_CLOSED: the head is read, and all that follows on the connection belongs to it. */
enum http_stage { HTTP_IN_HEAD, HTTP_IN_BODY, HTTP_UNTIL_CLOSED, HTTP_WHOLE, HTTP_BROKEN };
enum http_side { HTTP_ASKING, HTTP_ANSWERING };

typedef struct http_message {
	enum http_stage stage;
	enum http_side side;
	GString *target;
	GPtrArray *fields;  /* GString: a name, its value, the next name... */
	GString *body;	    /* without its chunks' framing; gathered only once somebody sets this */
	bool listings_head; /* the request was HEAD, so no body follows whatever the fields say */

	/* Known once the head is read. */
	const char *method; /* "" in an answer */
	unsigned status;
	unsigned major, minor;

	void *parser; /* http_parser.c's, in one block */
} HttpMessage;

/* The message is zeroed, or was begun before. It must not move until it is cleared. */
void http_begin(struct http_message *message, enum http_side side);
void http_clear(struct http_message *message);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HttpMessage, http_clear)

/* The value of the first field with that name, or NULL. */
const char *http_field(const struct http_message *message, const char *name);

/* Appends the request with another body. It no longer asks for "100 Continue". */
void http_write_request(const struct http_message *request, const char *body, GString *out);
