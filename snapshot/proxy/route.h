/* What a request to the engine is for, as its method and target tell. No I/O. */
#pragma once

#include "snapshot/engine/http.h"
#include "snapshot/engine/sorts.h"

enum route_purpose {
	ROUTE_OTHER,
	ROUTE_CREATE,
	ROUTE_CONNECT, /* its body names a container */
	ROUTE_EXEC,
	ROUTE_INSPECT,
	ROUTE_START,
	ROUTE_FOREIGN, /* it may use objects in ways that are not known here */
};

struct route {
	enum route_purpose purpose;
	enum sort sort;
};

/* Adds the objects that the target names to `mentions`. */
struct route route_find(const struct http_message *request, GPtrArray *mentions);

/* Each adds the objects that a body names. */
void route_read_request(struct route route, const json_t *body, GPtrArray *mentions);
void route_read_answer(struct route route, const json_t *body, GPtrArray *mentions);
