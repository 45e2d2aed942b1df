#include "sweep/moment.h"

#include "policy/fault.h"

struct moment *moment_new(const struct config_file *main_file, const struct config_file *guest,
			  GError **error)
{
	g_autoptr(Moment) moment = g_new0(struct moment, 1);
	bool changed = false;

	moment->main_file = config_file_copy(main_file);
	if (guest && g_strcmp0(guest->path, main_file->path) != 0)
		moment->guest = config_file_copy(guest);
	return moment_refresh(moment, &changed, error) ? g_steal_pointer(&moment) : NULL;
}

struct moment *moment_new_bare(void)
{
	struct moment *moment = g_new0(struct moment, 1);

	moment->config = config_new();
	return moment;
}

void moment_free(struct moment *moment)
{
	config_file_clear(&moment->main_file);
	config_file_clear(&moment->guest);
	g_clear_pointer(&moment->config, config_free);
	g_free(moment->digest);
	g_free(moment);
}

bool moment_refresh(struct moment *moment, bool *changed, GError **error)
{
	g_auto(ConfigFile) main_file = { 0 }, guest = { 0 };
	char *digest = NULL;

	if (!config_file_reread(&moment->main_file, &main_file, error) ||
	    !config_file_reread(&moment->guest, &guest, error))
		return false;

	struct config *config = config_assemble(&main_file, &guest, &digest, error);
	if (!config)
		return false;
	*changed = g_strcmp0(digest, moment->digest) != 0;
	g_clear_pointer(&moment->config, config_free);
	g_free(moment->digest);
	moment->config = config;
	moment->digest = digest;
	return true;
}

bool moment_check_probes(const struct moment *moment, GError **error)
{
	return moment->config->probes->len > 0 || moment->config->policy.no_probes ||
	       fault_as(error, FAULT_USAGE,
			"%s:1: there is no probe to tell a tenant from a leak; add a [probe NAME] "
			"section, or \"probes = none\" under [policy] if there are no tenants",
			moment->main_file.path);
}

bool moment_check_scope(const struct moment *moment, GError **error)
{
	if (!moment->main_file.path)
		return fault_as(error, FAULT_USAGE,
				"there is no " CONFIG_DEFAULT_PATH
				"; write one as in sweepsafe.conf(5), "
				"or name another with --config");
	return !scope_is_empty(&moment->config->scope) ||
	       fault_as(error, FAULT_USAGE,
			"%s:1: nothing is in scope; add `user`, `key` or `rundir` under [scope]",
			moment->main_file.path);
}
