#include "sweep/remove/target.h"

#include "policy/fault.h"

#include <fnmatch.h>

enum answer target_has_account(const struct target *target, GError **error)
{
	if (!accounts_refresh(target->accounts, error))
		return ANSWER_UNKNOWN;

	const struct account *account = accounts_find(*target->accounts, target->user);
	if (!account)
		return ANSWER_NO;
	if (account->uid == target->uid && !account->twin && !account->malformed)
		return ANSWER_YES;
	fault(error, "the account %s changed during its removal", target->user);
	return ANSWER_UNKNOWN;
}

char *target_glob(const char *text, const char *id, gint64 uid)
{
	g_autoptr(GString) literal = g_string_new(NULL);

	for (; *id; id++)
		g_string_append_printf(literal, "%s%c", strchr("*?[\\", *id) ? "\\" : "", *id);
	return scope_fill(text, literal->str, uid);
}

static bool fits_another(const struct target *target, const char *text, const char *name,
			 size_t start)
{
	g_autoptr(GString) any_uid = g_string_new(text);

	g_string_replace(any_uid, "{uid}", "[0-9]*", 0);
	for (size_t end = start + 1; end <= strlen(name); end++) {
		g_autofree char *id = g_strndup(name + start, end - start);
		g_autofree char *glob = target_glob(any_uid->str, id, -1);

		if (!g_str_equal(id, target->id) && fnmatch(glob, name, 0) == 0 &&
		    scope_allows_id(target->scope, id) && target->exists(id, target->data))
			return true;
	}
	return false;
}

bool target_shares(const struct target *target, const GPtrArray *texts, const char *name)
{
	for (guint i = 0; i < texts->len; i++) {
		const char *text = texts->pdata[i];
		size_t fixed = strcspn(text, "{*?[\\");
		/* After a glob or a uid, the id may start anywhere. */
		size_t last = g_str_has_prefix(text + fixed, "{id}") ? fixed : strlen(name);

		if (!strstr(text, "{id}") || strncmp(text, name, fixed) != 0)
			continue;
		for (size_t start = fixed; start <= last; start++)
			if (fits_another(target, text, name, start))
				return true;
	}
	return false;
}
