/* The scope's extras. One that could be another agent's is left out. */
#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "snapshot/host/place.h"
#include "snapshot/host/stamp.h"
#include "snapshot/kinds/neighbours.h"

/* A part is shown as a part, and somebody else's is not this agent's to take. */
static bool is_spoken_for(struct host_view *host_view, const char *id, const char *path)
{
	g_autofree char *directory = g_path_get_dirname(path);
	g_autofree char *owner = NULL;

	return scope_match_entry(host_view->scope, directory, place_name(path), &owner) ||
	       neighbours_share(host_view, id, host_view->scope->extras, path);
}

static bool path_observe(struct host_view *host_view, enum part_kind kind,
			 const struct subject *subject, const char *text, GArray *found,
			 GError **error)
{
	g_autofree char *path = scope_fill(text, subject->id, subject->uid);
	/* From the first placeholder on, a directory may be the agent's own to plant links in. */
	const char *fixed_end = memrchr(text, '/', strcspn(text, "{"));
	g_autofree char *real = NULL;

	if (path && !place_resolve(path, (size_t)(fixed_end - text), &real, error))
		return false;

	enum answer exists = real ? place_exists(real) : ANSWER_NO;
	if (exists == ANSWER_NO || is_spoken_for(host_view, subject->id, path))
		return true;

	AUTO_FD int parent_fd = exists == ANSWER_YES ? place_open_parent(real) : -1;
	struct part extra = { .kind = kind, .name = real };
	exists = parent_fd < 0 ? ANSWER_UNKNOWN : part_stamp(&extra, parent_fd, place_name(real));
	if (exists == ANSWER_YES)
		parts_put(found, &extra);
	return exists != ANSWER_UNKNOWN || fault_errno(error, "cannot examine %s", real);
}

OBSERVER(extra_observe)
{
	for (guint i = 0; i < host_view->scope->extras->len; i++)
		if (!path_observe(host_view, kind, subject, host_view->scope->extras->pdata[i],
				  found, error))
			return false;
	return true;
}
