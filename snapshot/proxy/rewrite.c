#include "snapshot/proxy/rewrite.h"

#include "snapshot/engine/address.h"
#include "snapshot/host/place.h"

struct pass {
	const struct rewrite *rewrite;
	bool lasts;
	bool changed;
	bool has_address; /* the container gets something at the proxy's own path */
};

static const char *mount_weigh(struct pass *pass, const char *source, const char *target)
{
	const struct rewrite *rewrite = pass->rewrite;
	const char *other =
		*source == '/' ? rewrite->source_for(source, pass->lasts, rewrite->data) : NULL;

	pass->has_address |= *target == '/' &&
			     place_is_within(rewrite->address + strlen(ADDRESS_SCHEME), target);
	pass->changed |= other != NULL;
	return other;
}

static void bind_rewrite(struct pass *pass, json_t *bind)
{
	const char *text = json_is_string(bind) ? json_string_value(bind) : "";
	g_auto(GStrv) fields = g_strsplit(text, ":", 3);
	const char *source = *text && fields[1] ? mount_weigh(pass, fields[0], fields[1]) : NULL;
	g_autofree char *other = source ? g_strconcat(source, strchr(text, ':'), NULL) : NULL;

	if (other)
		json_string_set(bind, other);
}

static void mount_rewrite(struct pass *pass, const json_t *mount)
{
	const char *source =
		g_str_equal(api_text(mount, "Type"), "bind")
			? mount_weigh(pass, api_text(mount, "Source"), api_text(mount, "Target"))
			: NULL;

	if (source)
		json_string_set(api_member(mount, "Source"), source);
}

/* A CI runner passes a job's variables on to its containers, where the address leads nowhere. */
static void variables_rewrite(struct pass *pass, json_t *variables)
{
	const struct rewrite *rewrite = pass->rewrite;
	g_autofree char *ours = g_strconcat(ADDRESS_VARIABLE "=", rewrite->address, NULL);

	for (size_t i = json_array_size(variables); i-- > 0;) {
		if (g_strcmp0(json_string_value(json_array_get(variables, i)), ours) != 0)
			continue;
		if (rewrite->earlier)
			json_array_set_new(variables, i,
					   json_sprintf(ADDRESS_VARIABLE "=%s", rewrite->earlier));
		else
			json_array_remove(variables, i);
		pass->changed = true;
	}
}

bool rewrite_body(const struct rewrite *rewrite, json_t *body)
{
	const json_t *host = api_member(body, "HostConfig");
	const json_t *binds = api_member(host, "Binds"), *mounts = api_member(host, "Mounts");
	struct pass pass = { .rewrite = rewrite, .lasts = sort_why_lasting(body) != NULL };

	for (size_t i = 0; i < json_array_size(binds); i++)
		bind_rewrite(&pass, json_array_get(binds, i));
	for (size_t i = 0; i < json_array_size(mounts); i++)
		mount_rewrite(&pass, json_array_get(mounts, i));
	if (!pass.has_address)
		variables_rewrite(&pass, api_member(body, "Env"));
	return pass.changed;
}
