#include "snapshot/kinds/observer.h"

#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "snapshot/host/place.h"
#include "snapshot/host/stamp.h"

#include <errno.h>

bool observe(struct host_view *host_view, enum part_kind kind, const struct subject *subject,
	     GArray *found, GError **error)
{
	static kind_observer *const observers[] = {
#define KIND(id, name, noun, id_type, role, phase, disposal, traits, observer, remover) observer,
#include "policy/kinds.def"
	};

	return observers[kind](host_view, kind, subject, found, error);
}

OBSERVER(no_observer)
{
	return true;
}

bool host_view_entry(struct host_view *host_view, enum part_kind kind, const char *path,
		     const char *name, GArray *found, GError **error)
{
	const struct directory *directory =
		name ? host_view_directory(host_view, path, error) : NULL;

	if (!directory || !directory->real)
		return directory || !name;

	struct part part = { .kind = kind };
	enum answer exists = part_stamp(&part, directory->fd, name);
	if (exists == ANSWER_NO)
		return true;

	int cause = errno;
	g_autofree char *whole = part.name = g_build_filename(
		kinds[kind].role == ROLE_MAKES_AGENT ? path : directory->real, name, NULL);
	parts_put(found, &part);
	return exists == ANSWER_YES ||
	       fault(error, "cannot examine %s: %s", whole, g_strerror(cause));
}

static GHashTable *owners_read(const char *real, GError **error)
{
	g_autoptr(GHashTable) by_owner =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	g_autoptr(DIR) entries = opendir(real);

	for (const struct dirent *entry; entries && (errno = 0, entry = readdir(entries));) {
		struct statx status;

		if (g_str_equal(entry->d_name, ".") || g_str_equal(entry->d_name, ".."))
			continue;
		if (!place_stat(dirfd(entries), entry->d_name, &status)) {
			/* Somebody's FUSE mount may refuse even root, or have lost its daemon. */
			if (errno != ENOENT && errno != EACCES && errno != ENOTCONN)
				break;
		} else if (!place_is_mount(&status)) {
			void *owner = GUINT_TO_POINTER(status.stx_uid);

			if (!g_hash_table_contains(by_owner, owner))
				g_hash_table_insert(by_owner, owner,
						    g_ptr_array_new_with_free_func(g_free));
			g_ptr_array_add(g_hash_table_lookup(by_owner, owner),
					g_build_filename(real, entry->d_name, NULL));
		}
	}
	return errno == 0 || fault_errno(error, "cannot read %s", real) ? g_steal_pointer(&by_owner)
									: NULL;
}

bool host_view_owned(struct host_view *host_view, enum part_kind kind, const char *path, gint64 uid,
		     GArray *found, GError **error)
{
	struct directory *directory =
		(struct directory *)host_view_directory(host_view, path, error);

	if (!directory || !directory->real)
		return directory;
	if (!directory->by_owner && !(directory->by_owner = owners_read(directory->real, error)))
		return false;

	const GPtrArray *paths = g_hash_table_lookup(directory->by_owner, GUINT_TO_POINTER(uid));
	for (guint i = 0; paths && i < paths->len; i++)
		found_add(found, kind, paths->pdata[i]);
	return true;
}

bool path_is_entry_of(const char *real, const char *const *directories)
{
	g_autofree char *parent = g_path_get_dirname(real);

	for (; *directories; directories++) {
		g_autofree char *resolved = NULL;

		place_resolve(*directories, strlen(*directories), &resolved, NULL);
		if (g_str_equal(parent, resolved ? resolved : *directories))
			return true;
	}
	return false;
}

void found_add(GArray *found, enum part_kind kind, const char *name)
{
	struct part part = { .kind = kind, .name = g_strdup(name) };

	g_array_append_val(found, part);
}
