#include "policy/opt_out.h"

static const struct cookie {
	const char *variable;
	const char *prefix;  /* of every value that the runner gives */
	const char *sibling; /* another of that runner's variables */
	bool is_common; /* other programs use the name too, so it counts only with the sibling */
} cookies[] = {
	{ "RUNNER_TRACKING_ID", "github_", "GITHUB_RUN_ID", false },
	{ "JENKINS_NODE_COOKIE", "", "JENKINS_HOME", false },
	{ "BUILD_ID", "", "JENKINS_HOME", true },
};
#define COOKIES_END (cookies + G_N_ELEMENTS(cookies))

static char *value_word(const struct cookie *cookie, const char *value)
{
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, value, -1);

	return g_strconcat(cookie->variable, "=", digest, NULL);
}

GPtrArray *opt_out_cookies(char **environment)
{
	GPtrArray *words = g_ptr_array_new_with_free_func(g_free);

	for (const struct cookie *cookie = cookies; cookie < COOKIES_END; cookie++) {
		const char *value = g_environ_getenv(environment, cookie->variable);

		if (!value ||
		    (cookie->is_common && !g_environ_getenv(environment, cookie->sibling) &&
		     !g_environ_getenv(environment, "JENKINS_URL")))
			continue;
		g_ptr_array_add(words, g_strdup(cookie->variable));
		g_ptr_array_add(words, value_word(cookie, value));
	}
	return words;
}

/* sudo and `env -i` drop the cookie with all the rest, which marks nothing. */
static bool was_unset(const struct cookie *cookie, char **environment)
{
	return g_environ_getenv(environment, cookie->sibling) ||
	       (g_environ_getenv(environment, "SWEEPSAFE_RUN") &&
		!g_environ_getenv(environment, "SUDO_USER"));
}

const char *opt_out_variable(char **environment, gboolean (*job_had)(const char *word, void *data),
			     void *data)
{
	for (const struct cookie *cookie = cookies; cookie < COOKIES_END; cookie++) {
		const char *value = g_environ_getenv(environment, cookie->variable);
		g_autofree char *word = value ? value_word(cookie, value) : NULL;

		/* A whole step may have been given one of these, and sweepsafe with it. */
		if (value &&
		    (g_ascii_strcasecmp(value, "dontKillMe") == 0 ||
		     (!cookie->is_common && (!*value || !g_str_has_prefix(value, cookie->prefix)))))
			return cookie->variable;
		if ((value || was_unset(cookie, environment)) && job_had(cookie->variable, data) &&
		    !(value && job_had(word, data)))
			return cookie->variable;
	}
	return NULL;
}

const char *opt_out_variable_wiped(char **environment,
				   gboolean (*job_had)(const char *word, void *data), void *data)
{
	/* `env -i` leaves no entry at all, and a title leaves entries that are no variables. */
	if (!environment[0] || (strchr(environment[0], '=') &&
				strchr(environment[g_strv_length(environment) - 1], '=')))
		return NULL;
	for (const struct cookie *cookie = cookies; cookie < COOKIES_END; cookie++)
		if (!g_environ_getenv(environment, cookie->variable) &&
		    job_had(cookie->variable, data))
			return cookie->variable;
	return NULL;
}
