/*
 * The proxy changes no byte unless a request holds a socket or its address, and what it passes on
 * does not depend on how the bytes arrive. Each create that begins also ends. An input is the
 * client's bytes, SEPARATOR, and the engine's.
 */
#include "snapshot/proxy/relay.h"
#include "tests/fuzz/fuzz.h"

#define SEPARATOR "\n=====\n"
#define ADDRESS "unix:///proxy"

typedef struct passage {
	bool lends;
	unsigned begun, ended, lent;
	GString *to_engine, *to_client;
} Passage;

static void passage_clear(struct passage *passage)
{
	g_string_free(passage->to_engine, true);
	g_string_free(passage->to_client, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Passage, passage_clear)

static void use(const GPtrArray *mentions, G_GNUC_UNUSED void *data)
{
	for (guint i = 0; mentions && i < mentions->len; i++)
		g_assert(strchr(mentions->pdata[i], ':'));
}

static bool begin(struct route route, const json_t *request, void *data)
{
	struct passage *passage = data;

	g_assert(passage->begun == passage->ended);
	g_assert(json_is_object(request) == (route.purpose == ROUTE_CREATE));
	passage->begun += passage->lends;
	return passage->lends;
}

static void end(struct route route, const json_t *request, G_GNUC_UNUSED const json_t *answer,
		void *data)
{
	((struct passage *)data)->ended++;
	g_assert(json_is_object(request) == (route.purpose == ROUTE_CREATE));
}

static const char *source_for(const char *path, G_GNUC_UNUSED bool lasts, void *data)
{
	struct passage *passage = data;
	bool lends = passage->lends && g_str_has_suffix(path, ".sock");

	passage->lent += lends;
	return lends ? "/link" : NULL;
}

static void feed(struct relay *relay, struct relay_flow *flow, const GString *bytes, size_t step)
{
	for (size_t at = 0; at < bytes->len; at += step) {
		g_string_append_len(flow->in, bytes->str + at, (gssize)MIN(step, bytes->len - at));
		relay_advance(relay);
	}
}

/* What is still held back counts as passed on. */
static GString *flow_total(const struct relay_flow *flow)
{
	GString *total = g_string_new_len(flow->out->str, (gssize)flow->out->len);

	g_string_append_len(total, flow->held->str, (gssize)flow->held->len);
	return g_string_append_len(total, flow->in->str, (gssize)flow->in->len);
}

static struct passage pass(const GString *requests, const GString *listings, bool lends,
			   size_t step)
{
	struct passage passage = { .lends = lends };
	const struct relay_hooks hooks = {
		use, begin, end, { ADDRESS, NULL, source_for, &passage }, &passage
	};
	struct relay relay;

	relay_init(&relay, &hooks);
	feed(&relay, &relay.request, requests, step);
	feed(&relay, &relay.answer, listings, step);
	relay_engine_ended(&relay);
	passage.to_engine = flow_total(&relay.request);
	passage.to_client = flow_total(&relay.answer);
	relay_clear(&relay);
	g_assert(passage.begun == passage.ended);
	return passage;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *bytes = (const char *)data;
	const char *middle = memmem(bytes, size, SEPARATOR, strlen(SEPARATOR));
	const char *rest = middle ? middle + strlen(SEPARATOR) : bytes + size;
	g_autoptr(GString) requests = g_string_new_len(bytes, (middle ? middle : rest) - bytes);
	g_autoptr(GString) listings = g_string_new_len(rest, bytes + size - rest);
	g_auto(Passage) plain = pass(requests, listings, false, size);
	g_auto(Passage) whole = pass(requests, listings, true, size);
	g_auto(Passage) trickled = pass(requests, listings, true, 1 + size % 7);
	g_autofree char *lower = g_ascii_strdown(requests->str, (gssize)requests->len);
	/* The proxy answers that itself. */
	bool expects = memchr(requests->str, 0, requests->len) || strstr(lower, "100-continue");
	/* JSON and chunks have many ways to spell the address. */
	bool may_have_address = expects || strstr(lower, "docker_host") || strchr(lower, '\\') ||
				strstr(lower, "chunked");

	g_assert(may_have_address || g_string_equal(plain.to_engine, requests));
	g_assert(whole.lent > 0 || g_string_equal(whole.to_engine, plain.to_engine));
	g_assert(expects || (g_string_equal(whole.to_client, listings) &&
			     g_string_equal(trickled.to_client, listings)));
	g_assert(g_string_equal(whole.to_engine, trickled.to_engine));
	return 0;
}
