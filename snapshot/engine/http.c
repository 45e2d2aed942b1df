#include "snapshot/engine/http.h"

static GString *field_at(const struct http_message *message, guint index)
{
	return message->fields->pdata[index];
}

static void string_free(void *string)
{
	g_string_free(string, true);
}

void http_clear(struct http_message *message)
{
	g_clear_pointer(&message->target, string_free);
	g_clear_pointer(&message->fields, g_ptr_array_unref);
	g_clear_pointer(&message->body, string_free);
	g_clear_pointer(&message->parser, g_free);
}

void http_begin(struct http_message *message, enum http_side side)
{
	http_clear(message);
	*message = (struct http_message){ .side = side,
					  .target = g_string_new(NULL),
					  .fields = g_ptr_array_new_with_free_func(string_free),
					  .method = "" };
}

const char *http_field(const struct http_message *message, const char *name)
{
	for (guint i = 0; i + 1 < message->fields->len; i += 2)
		if (g_ascii_strcasecmp(field_at(message, i)->str, name) == 0)
			return field_at(message, i + 1)->str;
	return NULL;
}

static bool is_about_body(const char *field)
{
	static const char *const names[] = { "content-length", "transfer-encoding", "trailer",
					     "expect", NULL };
	g_autofree char *lower = g_ascii_strdown(field, -1);

	return g_strv_contains(names, g_strstrip(lower));
}

void http_write_request(const struct http_message *request, const char *body, GString *out)
{
	g_string_append_printf(out, "%s %s HTTP/%u.%u\r\n", request->method, request->target->str,
			       request->major, request->minor);
	for (guint i = 0; i + 1 < request->fields->len; i += 2)
		if (!is_about_body(field_at(request, i)->str))
			g_string_append_printf(out, "%s: %s\r\n", field_at(request, i)->str,
					       field_at(request, i + 1)->str);
	g_string_append_printf(out, "Content-Length: %zu\r\n\r\n%s", strlen(body), body);
}
