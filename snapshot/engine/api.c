#include "snapshot/engine/api.h"

#include "policy/base/clock.h"
#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "snapshot/engine/http_parser.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define BACKLOG_PAUSE_MS 5
#define BLOCK_BYTES 16384

void api_answer_clear(struct api_answer *answer)
{
	g_clear_pointer(&answer->json, json_decref);
}

json_t *api_parse(const GString *text, size_t flags)
{
	return text ? json_loadb(text->str, text->len, flags | JSON_DECODE_INT_AS_REAL, NULL)
		    : NULL;
}

int api_connect(const char *socket_path, gint64 deadline_ms)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (g_strlcpy(address.sun_path, socket_path, sizeof address.sun_path) >=
	    sizeof address.sun_path) {
		errno = ENAMETOOLONG;
		return -1;
	}

	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	/* A full backlog gives EAGAIN, and cannot be polled for. */
	while (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
		if (errno != EAGAIN || !clock_pause(BACKLOG_PAUSE_MS, deadline_ms))
			descriptor_close(&fd);
	return fd;
}

static bool listing_read(int fd, struct http_message *message, gint64 deadline_ms, GError **error)
{
	char block[BLOCK_BYTES];

	while (message->stage < HTTP_WHOLE) {
		int left_ms = clock_left_ms(deadline_ms);

		if (left_ms == 0 || poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, left_ms) == 0)
			return fault(error, "it did not answer in time");

		ssize_t got = read(fd, block, sizeof block);
		if (got < 0 && errno != EAGAIN)
			return fault_errno(error, "cannot read its answer");
		if (got == 0)
			return message->stage == HTTP_UNTIL_CLOSED ||
			       fault(error, "it hung up before the end of its answer");
		for (ssize_t at = 0; at < got && message->stage < HTTP_WHOLE;)
			at += (ssize_t)http_parser_feed(message, block + at, (size_t)(got - at));
		if (message->body->len > API_ANSWER_LIMIT_BYTES)
			return fault(error, "its answer is larger than the limit of 64 MiB");
	}
	return message->stage == HTTP_WHOLE || fault(error, "its answer is not HTTP");
}

bool api_call(const char *socket_path, const char *method, const char *target, const json_t *body,
	      gint64 deadline_ms, struct api_answer *answer, GError **error)
{
	if (!http_parser_check(error))
		return false;

	g_autofree char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;
	g_autofree char *request =
		g_strdup_printf("%s %s HTTP/1.1\r\nHost: docker\r\nUser-Agent: sweepsafe\r\n"
				"Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
				method, target, text ? strlen(text) : 0, text ? text : "");
	AUTO_FD int fd = api_connect(socket_path, deadline_ms);
	g_auto(HttpMessage) message = { 0 };

	http_begin(&message, HTTP_ANSWERING);
	message.body = g_string_new(NULL);
	if (fd < 0 || send(fd, request, strlen(request), MSG_NOSIGNAL) < 0)
		return fault_errno(error, "cannot reach the engine at %s", socket_path);
	if (!listing_read(fd, &message, deadline_ms, error))
		return fault_context(error, "the engine at %s", socket_path);
	answer->status = message.status;
	answer->json = api_parse(message.body, JSON_ALLOW_NUL);
	return true;
}

bool api_refusal(const struct api_answer *answer, GError **error)
{
	const char *message = api_text(answer->json, "message");

	return fault(error, "the engine answers %u: %.300s", answer->status,
		     *message ? message : "no JSON that is of use");
}

json_t *api_get(const char *socket_path, const char *target, gint64 deadline_ms, GError **error)
{
	g_auto(ApiAnswer) answer = { 0 };

	if (!api_call(socket_path, "GET", target, NULL, deadline_ms, &answer, error))
		return NULL;
	if (answer.status == HTTP_NOT_FOUND)
		return json_null();
	if (answer.status == HTTP_OK && answer.json)
		return g_steal_pointer(&answer.json);
	api_refusal(&answer, error);
	return NULL;
}

char *api_target(const char *collection, const char *name, const char *suffix)
{
	g_autofree char *escaped = g_uri_escape_string(name, NULL, false);

	return g_strconcat("/", collection, "/", escaped, suffix, NULL);
}

json_t *api_member(const json_t *object, const char *name)
{
	json_t *value = json_object_get(object, name);
	const char *key;

	if (value)
		return value;
	json_object_foreach((json_t *)object, key,
			    value) if (g_ascii_strcasecmp(key, name) == 0) return value;
	return NULL;
}

const char *api_text(const json_t *object, const char *name)
{
	const char *text = json_string_value(api_member(object, name));

	return text ? text : "";
}
