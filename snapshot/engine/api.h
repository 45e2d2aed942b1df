/* Calls Docker's API on a unix socket. Safe in any thread. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

#define API_ANSWER_LIMIT_BYTES ((size_t)64 << 20)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

typedef struct api_answer {
	unsigned status;
	json_t *json; /* NULL if the body is empty, or no JSON */
} ApiAnswer;

void api_answer_clear(struct api_answer *answer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ApiAnswer, api_answer_clear)

/*
 * NULL if the text is NULL or no JSON. Every number becomes a real, since an engine has integers
 * that Jansson's cannot hold. `flags` are further ones of Jansson's.
 */
json_t *api_parse(const GString *text, size_t flags);

/* A connected socket that does not block, or -1 with errno set. */
int api_connect(const char *socket_path, gint64 deadline_ms);

/* True for a whole answer in time, whatever its status. `target` is already escaped, and
 * `body` may be NULL. */
bool api_call(const char *socket_path, const char *method, const char *target, const json_t *body,
	      gint64 deadline_ms, struct api_answer *answer, GError **error);
/* Words an answer that the caller did not want. Returns false. */
bool api_refusal(const struct api_answer *answer, GError **error);
/* The JSON of a 200. A 404 gives JSON's null. */
json_t *api_get(const char *socket_path, const char *target, gint64 deadline_ms, GError **error);

/* "/COLLECTION/NAME" and the suffix, with the name escaped. */
char *api_target(const char *collection, const char *name, const char *suffix);

/* The member with that name. Like the engine, it ignores case if none is spelled so. Or NULL. */
json_t *api_member(const json_t *object, const char *name);
/* The same for a string. Anything else gives "". */
const char *api_text(const json_t *object, const char *name);
