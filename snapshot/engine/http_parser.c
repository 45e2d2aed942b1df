#include "snapshot/engine/http_parser.h"

#include "policy/base/fault.h"

#ifdef HAVE_LLHTTP

#include <llhttp.h>

/* llhttp leaves it to its caller to bound a head. Docker's own bound is the same. */
#define HEAD_LIMIT_BYTES ((size_t)1 << 20)

struct parser {
	llhttp_t state;
	size_t head_bytes;
	bool in_field;
};

static int target_take(llhttp_t *state, const char *bytes, size_t length)
{
	g_string_append_len(((struct http_message *)state->data)->target, bytes, (gssize)length);
	return 0;
}

/* A name or a value, in as many pieces as it arrives. Trailers come this way too. */
static int field_take(llhttp_t *state, const char *bytes, size_t length)
{
	struct http_message *message = state->data;
	struct parser *parser = message->parser;

	if (message->stage != HTTP_IN_HEAD)
		return 0;
	if (!parser->in_field)
		g_ptr_array_add(message->fields, g_string_new(NULL));
	parser->in_field = true;
	g_string_append_len(message->fields->pdata[message->fields->len - 1], bytes,
			    (gssize)length);
	return 0;
}

static int field_end(llhttp_t *state)
{
	struct parser *parser = ((struct http_message *)state->data)->parser;

	field_take(state, "", 0);
	parser->in_field = false;
	return 0;
}

static enum http_stage stage_after_head(const struct http_message *message, const llhttp_t *state)
{
	bool has_body = state->flags & (F_CHUNKED | F_TRANSFER_ENCODING) || state->content_length;

	if (message->side == HTTP_ASKING)
		return has_body ? HTTP_IN_BODY : HTTP_WHOLE;
	if (message->status == HTTP_STATUS_SWITCHING_PROTOCOLS)
		return HTTP_UNTIL_CLOSED;
	if (message->listings_head || message->status < HTTP_OK ||
	    message->status == HTTP_STATUS_NO_CONTENT ||
	    message->status == HTTP_STATUS_NOT_MODIFIED)
		return HTTP_WHOLE;
	if (!(state->flags & (F_CHUNKED | F_CONTENT_LENGTH)))
		return HTTP_UNTIL_CLOSED;
	return has_body ? HTTP_IN_BODY : HTTP_WHOLE;
}

static int head_end(llhttp_t *state)
{
	struct http_message *message = state->data;

	if (message->side == HTTP_ASKING)
		message->method = llhttp_method_name(state->method);
	message->status = state->status_code;
	message->major = state->http_major;
	message->minor = state->http_minor;
	message->stage = stage_after_head(message, state);
	return HPE_PAUSED;
}

static void body_append(struct http_message *message, const char *bytes, size_t length)
{
	if (message->body)
		g_string_append_len(message->body, bytes, (gssize)length);
}

static int body_take(llhttp_t *state, const char *bytes, size_t length)
{
	body_append(state->data, bytes, length);
	return 0;
}

static int message_end(llhttp_t *state)
{
	((struct http_message *)state->data)->stage = HTTP_WHOLE;
	return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
	.on_url = target_take,
	.on_header_field = field_take,
	.on_header_field_complete = field_end,
	.on_header_value = field_take,
	.on_header_value_complete = field_end,
	.on_headers_complete = head_end,
	.on_body = body_take,
	.on_message_complete = message_end,
};

static struct parser *parser_provide(struct http_message *message)
{
	struct parser *parser = message->parser;

	if (!parser) {
		message->parser = parser = g_new0(struct parser, 1);
		llhttp_init(&parser->state,
			    message->side == HTTP_ASKING ? HTTP_REQUEST : HTTP_RESPONSE,
			    &callbacks);
		parser->state.data = message;
	}
	return parser;
}

bool http_parser_check(G_GNUC_UNUSED GError **error)
{
	return true;
}

size_t http_parser_feed(struct http_message *message, const char *bytes, size_t length)
{
	if (length == 0 || message->stage >= HTTP_WHOLE)
		return 0;
	if (message->stage == HTTP_UNTIL_CLOSED) {
		body_append(message, bytes, length);
		return length;
	}

	struct parser *parser = parser_provide(message);
	llhttp_errno_t outcome = llhttp_execute(&parser->state, bytes, length);
	if (outcome == HPE_PAUSED) {
		length = (size_t)(llhttp_get_error_pos(&parser->state) - bytes);
		llhttp_resume(&parser->state);
	} else if (outcome != HPE_OK || (message->stage == HTTP_IN_HEAD &&
					 (parser->head_bytes += length) > HEAD_LIMIT_BYTES)) {
		message->stage = HTTP_BROKEN;
	}
	return length;
}

#else

bool http_parser_check(GError **error)
{
	return fault(error, "this sweepsafe was built without llhttp, and has no Docker support");
}

size_t http_parser_feed(struct http_message *message, G_GNUC_UNUSED const char *bytes,
			G_GNUC_UNUSED size_t length)
{
	message->stage = HTTP_BROKEN;
	return 0;
}

#endif
