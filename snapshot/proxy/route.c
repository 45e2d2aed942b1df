#include "snapshot/proxy/route.h"

#define LONGEST_PATH_STEPS 6

/* Parameters that name an object, as those of /commit and /build do. */
static void query_read(const char *query, GPtrArray *mentions)
{
	g_auto(GStrv) pairs = g_strsplit(query, "&", -1);

	for (char **pair = pairs; *pair; pair++) {
		g_autofree char *plain = g_uri_unescape_string(*pair, NULL);
		const char *value = plain ? strchr(plain, '=') : NULL;

		if (value && (g_str_has_prefix(plain, "container=") ||
			      g_str_has_prefix(plain, "networkmode=container:")))
			mentions_add(mentions, SORT_CONTAINER,
				     (strchr(value, ':') ? strchr(value, ':') : value) + 1);
		else if (value && g_str_has_prefix(plain, "networkmode="))
			mentions_add(mentions, SORT_NETWORK, value + 1);
	}
}

/* `steps` follow the collection's name. */
static enum route_purpose purpose_find(const char *method, enum sort sort, char **steps,
				       GPtrArray *mentions)
{
	const char *word = steps[0] ? steps[0] : "";
	const char *action = steps[0] && steps[1] ? steps[1] : "";
	const char *plain = sort == SORT_CONTAINER ? "json" : "";

	/* To list objects is not to use them. */
	if (g_str_equal(method, "GET") && g_str_equal(word, plain) && !*action)
		return ROUTE_OTHER;
	if (g_str_equal(method, "POST") && g_str_equal(word, "create") && !*action)
		return ROUTE_CREATE;
	mentions_add(mentions, sort, word);
	if (g_str_equal(method, "GET") && g_str_equal(action, plain))
		return ROUTE_INSPECT;
	if (g_str_equal(method, "POST") && sort == SORT_NETWORK && g_str_equal(action, "connect"))
		return ROUTE_CONNECT;
	if (g_str_equal(method, "POST") && sort == SORT_CONTAINER && g_str_equal(action, "exec"))
		return ROUTE_EXEC;
	return g_str_equal(method, "POST") &&
			       (g_str_equal(action, "start") || g_str_equal(action, "restart"))
		       ? ROUTE_START
		       : ROUTE_OTHER;
}

struct route route_find(const struct http_message *request, GPtrArray *mentions)
{
	const char *target = request->target->str, *query = strchrnul(target, '?');
	g_autofree char *path = g_uri_unescape_segment(target, query, NULL);

	if (!path || *path != '/')
		return (struct route){ .purpose = ROUTE_FOREIGN };
	query_read(query + (*query == '?'), mentions);
	/* Some clients put a container's name here as the engine spells it, with a slash. */
	g_autofree char *tidy = g_canonicalize_filename(path + strspn(path, "/") - 1, "/");
	g_auto(GStrv) all = g_strsplit(tidy + 1, "/", LONGEST_PATH_STEPS);
	char **steps = all + (all[0] && all[0][0] == 'v' && g_ascii_isdigit(all[0][1]));

	for (enum sort sort = 0; steps[0] && sort < SORT_COUNT; sort++)
		if (g_str_equal(steps[0], sorts[sort].collection))
			return (struct route){
				purpose_find(request->method, sort, steps + 1, mentions), sort
			};
	bool foreign =
		g_strcmp0(steps[0], "libpod") == 0 ||
		(g_strcmp0(steps[0], "services") == 0 && g_str_equal(request->method, "POST"));
	return (struct route){ .purpose = foreign ? ROUTE_FOREIGN : ROUTE_OTHER };
}

void route_read_request(struct route route, const json_t *body, GPtrArray *mentions)
{
	if (route.purpose == ROUTE_CONNECT)
		mentions_add(mentions, SORT_CONTAINER, api_text(body, "Container"));
	else if (route.sort == SORT_CONTAINER)
		mentions_of_container(mentions, body);
	else
		/* A client that is told that it exists goes on to use it. */
		mentions_add(mentions, route.sort, api_text(body, "Name"));
	if (route.sort == SORT_NETWORK)
		mentions_of_network(mentions, body);
}

void route_read_answer(struct route route, const json_t *body, GPtrArray *mentions)
{
	mentions_add(mentions, route.sort, api_text(body, sorts[route.sort].key));
}
