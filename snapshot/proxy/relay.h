/*
 * One client's connection to the engine, as bytes in and bytes out. No I/O. Only what
 * rewrite.h describes is changed. What cannot be read as HTTP passes as it is, to the end.
 */
#pragma once

#include "snapshot/proxy/rewrite.h"
#include "snapshot/proxy/route.h"

#define RELAY_REQUEST_LIMIT_BYTES ((size_t)8 << 20)

/* Each is called before the bytes that it is about go on. */
struct relay_hooks {
	/* NULL means that anything may have been used. */
	void (*use)(const GPtrArray *mentions, void *data);
	/* For ROUTE_CREATE and, with no request, ROUTE_START. After true, `end` follows in any
	 * event. */
	bool (*begin)(struct route route, const json_t *request, void *data);
	/* `answer` is NULL unless the engine agreed. */
	void (*end)(struct route route, const json_t *request, const json_t *answer, void *data);
	struct rewrite rewrite;
	void *data;
};

struct relay_flow {
	GString *in, *out; /* the caller appends to one, and takes from the other */
	GString *held;	   /* what has been read of a message that goes on only once it is whole */
	bool holding;
	struct http_message message;
};

typedef struct relay {
	const struct relay_hooks *hooks;
	struct relay_flow request, answer;
	struct route route;
	json_t *request_body;
	bool begun; /* a call of `end` is owed, so the answer is wanted even without a client */
	bool raw;
} Relay;

void relay_init(struct relay *relay, const struct relay_hooks *hooks);
void relay_clear(struct relay *relay);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Relay, relay_clear)

/* Moves what it can from each `in` to its `out`. A request waits for the answer before it. */
void relay_advance(struct relay *relay);
/* Call it when the engine has sent its last byte. */
void relay_engine_ended(struct relay *relay);
