#include "policy/strays.h"
#include "snapshot/engine/http_parser.h"
#include "snapshot/proxy/rewrite.h"
#include "tests/unit/unit.h"

#define SEED 1
#define ROUNDS 300

static const struct {
	const char *typed;
	bool removes, reports, has_proxy;
} choices[] = {
	{ "all", false, true, false },	      { "all, container", true, true, true },
	{ "volume,all", false, true, true },  { "container", true, true, true },
	{ "tmp,volume", false, false, true }, { "none", false, false, false },
};

START_TEST(a_container_goes_only_where_its_kind_is_named)
{
	g_autofree char *text = NULL;

	ck_assert(strays_parse(choices[_i].typed, &text, NULL));
	ck_assert_int_eq(strays_include(text, kind_named("container")), choices[_i].removes);
	ck_assert_int_eq(strays_look_at(text, kind_named("container")), choices[_i].reports);
	ck_assert_int_eq(strays_name_engines(text), choices[_i].has_proxy);
}
END_TEST

#define ENV "'Env':['A=1','DOCKER_HOST=unix:///run/p/s']"

/* With ' for ". A result of NULL means no change. */
static const struct {
	const char *story, *earlier, *body, *want;
} requests[] = {
	{ "a named volume stays in Binds", NULL,
	  "{'HostConfig':{'Binds':['v:/d:nocopy','/srv:/s']}}", NULL },
	{ "the socket is lent", NULL, "{'hostconfig':{'Binds':['/e.sock:/s:ro',7,''],'Memory':5}}",
	  "{'hostconfig':{'Binds':['/link:/s:ro',7,''],'Memory':5}}" },
	{ "but not to what lasts", NULL,
	  "{'Labels':{'sweepsafe.keep':''},'HostConfig':{'Binds':['/e.sock:/s']}}", NULL },
	{ "the address is dropped", NULL, "{" ENV "}", "{'Env':['A=1']}" },
	{ "or is the job's own again", "unix:///e", "{" ENV "}",
	  "{'Env':['A=1','DOCKER_HOST=unix:///e']}" },
	{ "unless it leads somewhere", NULL, "{" ENV ",'HostConfig':{'Binds':['/run/p:/run/p']}}",
	  NULL },
};

static const char *source_for(const char *path, bool lasts, G_GNUC_UNUSED void *data)
{
	return !lasts && g_str_equal(path, "/e.sock") ? "/link" : NULL;
}

START_TEST(a_request_changes_only_where_it_holds_a_socket)
{
	const struct rewrite rewrite = { "unix:///run/p/s", requests[_i].earlier, source_for,
					 NULL };
	g_autofree char *text = g_strdelimit(g_strdup(requests[_i].body), "'", '"');
	g_autoptr(json_t) body = json_loads(text, 0, NULL);

	ck_assert_ptr_nonnull(body);

	g_autofree char *got = rewrite_body(&rewrite, body)
				       ? g_strdelimit(json_dumps(body, JSON_COMPACT), "\"", '\'')
				       : NULL;
	ASSERT_TEXT(requests[_i].story, got, requests[_i].want);
}
END_TEST

START_TEST(an_integer_past_63_bits_does_not_spoil_an_answer)
{
	g_autoptr(GString) text = g_string_new("{\"Free\": 18446744073709551614, \"Id\": \"a1\"}");
	g_autoptr(json_t) answer = api_parse(text, 0);

	ck_assert_str_eq(api_text(answer, "Id"), "a1");
}
END_TEST

static GString *message_make(GRand *dice, enum http_side side, const char *body)
{
	GString *bytes =
		g_string_new(side == HTTP_ASKING ? "POST /a?b HTTP/1.1" : "HTTP/1.1 201 Made");
	int left = (int)strlen(body);

	g_string_append(bytes, "\r\nEmpty:\r\nName: a value\r\n");
	if (g_rand_boolean(dice)) {
		g_string_append_printf(bytes, "Content-Length: %d\r\n\r\n%s", left, body);
		return bytes;
	}
	g_string_append(bytes, "Transfer-Encoding: chunked\r\n\r\n");
	for (int size; left > 0; left -= size, body += size) {
		size = g_rand_int_range(dice, 1, left + 1);
		g_string_append_printf(bytes, "%x\r\n%.*s\r\n", (unsigned)size, size, body);
	}
	return g_string_append(bytes, "0\r\nTrailing: x\r\n\r\n");
}

START_TEST(a_message_reads_the_same_however_it_is_cut_and_takes_nothing_of_the_next)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(SEED);

	for (int round = 0; round < ROUNDS; round++) {
		enum http_side side = round % 2 ? HTTP_ASKING : HTTP_ANSWERING;
		g_autofree char *body = g_strnfill((gsize)round / 10, 'b');
		g_autoptr(GString) bytes = message_make(dice, side, body);
		g_auto(HttpMessage) message = { 0 };
		size_t length = bytes->len, at = 0;

		g_string_append(bytes, "GET /next HTTP/1.1\r\n\r\n");
		http_begin(&message, side);
		message.body = g_string_new(NULL);
		while (message.stage < HTTP_WHOLE && at < bytes->len) {
			size_t piece = (size_t)g_rand_int_range(dice, 1, 2 + round % 90);

			at += http_parser_feed(&message, bytes->str + at,
					       MIN(piece, bytes->len - at));
		}
		ck_assert_int_eq(message.stage, http_parser_check(NULL) ? HTTP_WHOLE : HTTP_BROKEN);
		if (message.stage == HTTP_BROKEN)
			continue;
		ck_assert_uint_eq(at, length);
		ck_assert_str_eq(message.body->str, body);
		ck_assert_str_eq(http_field(&message, "empty"), "");
		ck_assert_str_eq(http_field(&message, "name"), "a value");
		ck_assert_ptr_null(http_field(&message, "Trailing"));
	}
}
END_TEST

void engine_tests(TCase *tests)
{
	ADD_TABLE(tests, a_container_goes_only_where_its_kind_is_named, choices);
	ADD_TABLE(tests, a_request_changes_only_where_it_holds_a_socket, requests);
	tcase_add_test(tests, an_integer_past_63_bits_does_not_spoil_an_answer);
	tcase_add_test(tests,
		       a_message_reads_the_same_however_it_is_cut_and_takes_nothing_of_the_next);
}
