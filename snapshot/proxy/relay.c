#include "snapshot/proxy/relay.h"

#include "snapshot/engine/http_parser.h"

#define CONTINUE "HTTP/1.1 100 Continue\r\n\r\n"

static void bytes_move(GString *from, size_t length, GString *to)
{
	g_string_append_len(to, from->str, (gssize)length);
	g_string_erase(from, 0, (gssize)length);
}

static void flow_begin(struct relay_flow *flow, enum http_side side)
{
	http_begin(&flow->message, side);
	flow->holding = true;
}

static void flow_release(struct relay_flow *flow)
{
	bytes_move(flow->held, flow->held->len, flow->out);
	flow->holding = false;
	if (flow->message.body)
		g_string_free(g_steal_pointer(&flow->message.body), true);
}

/* False if it took nothing, and came to no new stage. */
static bool flow_feed(struct relay_flow *flow)
{
	enum http_stage before = flow->message.stage;
	size_t taken = http_parser_feed(&flow->message, flow->in->str, flow->in->len);

	bytes_move(flow->in, taken, flow->holding ? flow->held : flow->out);
	return taken > 0 || flow->message.stage != before;
}

static void use_tell(const struct relay *relay, const GPtrArray *mentions)
{
	relay->hooks->use(mentions, relay->hooks->data);
}

static void end_tell(struct relay *relay, const json_t *answer)
{
	if (relay->begun)
		relay->hooks->end(relay->route, relay->request_body, answer, relay->hooks->data);
	relay->begun = false;
	g_clear_pointer(&relay->request_body, json_decref);
}

static void request_head_take(struct relay *relay)
{
	struct http_message *message = &relay->request.message;
	g_autoptr(GPtrArray) mentions = g_ptr_array_new_with_free_func(g_free);
	const char *expect = http_field(message, "Expect");

	relay->route = route_find(message, mentions);
	relay->answer.message.listings_head = g_str_equal(message->method, "HEAD");
	use_tell(relay, relay->route.purpose == ROUTE_FOREIGN ? NULL : mentions);
	if (relay->route.purpose == ROUTE_START)
		relay->begun = relay->hooks->begin(relay->route, NULL, relay->hooks->data);
	if (relay->route.purpose != ROUTE_CREATE && relay->route.purpose != ROUTE_CONNECT &&
	    relay->route.purpose != ROUTE_EXEC) {
		flow_release(&relay->request);
		return;
	}
	message->body = g_string_new(NULL);
	/* The engine has not seen the head, so it cannot say this. */
	if (expect && g_ascii_strcasecmp(expect, "100-continue") == 0)
		g_string_append(relay->answer.out, CONTINUE);
}

/* It is read afresh, to keep its integers. One that Jansson cannot hold leaves it as it is. */
static void request_rewrite(struct relay *relay)
{
	struct relay_flow *flow = &relay->request;
	const GString *bytes = flow->message.body;
	g_autoptr(json_t) body = json_loadb(bytes->str, bytes->len, JSON_ALLOW_NUL, NULL);
	g_autofree char *text =
		rewrite_body(&relay->hooks->rewrite, body) ? json_dumps(body, JSON_COMPACT) : NULL;

	if (text)
		http_write_request(&flow->message, text, g_string_truncate(flow->held, 0));
}

static void request_body_take(struct relay *relay)
{
	struct relay_flow *flow = &relay->request;
	g_autoptr(GPtrArray) mentions = g_ptr_array_new_with_free_func(g_free);
	/* The engine would merge two members of one name, and Jansson would drop the first. */
	g_autoptr(json_t) body =
		api_parse(flow->message.body, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL);

	route_read_request(relay->route, body, mentions);
	use_tell(relay, body || relay->route.purpose == ROUTE_EXEC ? mentions : NULL);
	if (body && relay->route.sort == SORT_CONTAINER)
		request_rewrite(relay);
	relay->begun = relay->route.purpose == ROUTE_CREATE && json_is_object(body) &&
		       relay->hooks->begin(relay->route, body, relay->hooks->data);
	if (relay->begun)
		relay->request_body = g_steal_pointer(&body);
	flow_release(flow);
}

static bool request_advance(struct relay *relay)
{
	struct relay_flow *flow = &relay->request;
	enum http_stage before = flow->message.stage;

	if (!flow_feed(flow) || flow->message.stage == HTTP_BROKEN)
		return false;
	if (before == HTTP_IN_HEAD && flow->message.stage != before)
		request_head_take(relay);
	if (flow->holding && flow->message.stage == HTTP_WHOLE) {
		request_body_take(relay);
	} else if (flow->held->len > RELAY_REQUEST_LIMIT_BYTES) {
		use_tell(relay, NULL);
		flow_release(flow);
	}
	return true;
}

static void answer_head_take(struct relay *relay)
{
	struct relay_flow *flow = &relay->answer;
	enum route_purpose purpose = relay->route.purpose;
	unsigned status = flow->message.status;

	if (status / 100 == 2 &&
	    (purpose == ROUTE_INSPECT || (purpose == ROUTE_CREATE && relay->begun))) {
		flow->message.body = g_string_new(NULL);
		return;
	}
	if (status >= HTTP_OK)
		end_tell(relay, NULL);
	flow_release(flow);
}

static void answer_body_take(struct relay *relay)
{
	g_autoptr(GPtrArray) mentions = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(json_t) body = api_parse(relay->answer.message.body, JSON_ALLOW_NUL);

	route_read_answer(relay->route, body, mentions);
	use_tell(relay, body ? mentions : NULL);
	end_tell(relay, body);
	flow_release(&relay->answer);
}

static bool answer_advance(struct relay *relay)
{
	struct relay_flow *flow = &relay->answer;
	enum http_stage before = flow->message.stage;

	if (!flow_feed(flow) || flow->message.stage == HTTP_BROKEN)
		return false;
	if (before == HTTP_IN_HEAD && flow->message.stage != before)
		answer_head_take(relay);
	if (flow->holding &&
	    (flow->message.stage == HTTP_WHOLE || flow->held->len > API_ANSWER_LIMIT_BYTES))
		answer_body_take(relay);
	/* The answer proper comes after "100 Continue" and its like. */
	if (flow->message.stage == HTTP_WHOLE && flow->message.status < HTTP_OK) {
		bool listings_head = flow->message.listings_head;

		flow_begin(flow, HTTP_ANSWERING);
		flow->message.listings_head = listings_head;
	}
	return true;
}

static void exchange_begin(struct relay *relay)
{
	flow_begin(&relay->request, HTTP_ASKING);
	flow_begin(&relay->answer, HTTP_ANSWERING);
	relay->route = (struct route){ 0 };
}

/* False if neither side has come to its end. */
static bool exchange_conclude(struct relay *relay)
{
	enum http_stage request = relay->request.message.stage,
			answer = relay->answer.message.stage;
	bool broken = request == HTTP_BROKEN || answer == HTTP_BROKEN;
	/* After `attach` or `exec`, with or without an upgrade, the client sends raw input. */
	bool taken_over =
		request == HTTP_WHOLE && answer == HTTP_UNTIL_CLOSED && !relay->answer.holding;

	if (!broken && !taken_over && (request != HTTP_WHOLE || answer != HTTP_WHOLE))
		return false;
	if (broken)
		use_tell(relay, NULL);
	end_tell(relay, NULL);
	flow_release(&relay->request);
	flow_release(&relay->answer);
	relay->raw = broken || taken_over;
	exchange_begin(relay);
	return true;
}

void relay_advance(struct relay *relay)
{
	while (!relay->raw &&
	       (request_advance(relay) || answer_advance(relay) || exchange_conclude(relay)))
		continue;
	if (relay->raw) {
		bytes_move(relay->request.in, relay->request.in->len, relay->request.out);
		bytes_move(relay->answer.in, relay->answer.in->len, relay->answer.out);
	}
}

void relay_engine_ended(struct relay *relay)
{
	if (relay->answer.holding && relay->answer.message.stage == HTTP_UNTIL_CLOSED)
		answer_body_take(relay);
	end_tell(relay, NULL);
	flow_release(&relay->answer);
	bytes_move(relay->answer.in, relay->answer.in->len, relay->answer.out);
}

void relay_init(struct relay *relay, const struct relay_hooks *hooks)
{
	*relay = (struct relay){
		.hooks = hooks,
		.request = { .in = g_string_new(NULL),
			     .out = g_string_new(NULL),
			     .held = g_string_new(NULL) },
		.answer = { .in = g_string_new(NULL),
			    .out = g_string_new(NULL),
			    .held = g_string_new(NULL) },
	};
	exchange_begin(relay);
}

static void flow_clear(struct relay_flow *flow)
{
	g_string_free(flow->in, true);
	g_string_free(flow->out, true);
	g_string_free(flow->held, true);
	http_clear(&flow->message);
}

void relay_clear(struct relay *relay)
{
	end_tell(relay, NULL);
	flow_clear(&relay->request);
	flow_clear(&relay->answer);
}
