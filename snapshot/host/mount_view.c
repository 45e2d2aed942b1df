#include "snapshot/host/mount_view.h"

#include "snapshot/host/place.h"

#include <errno.h>
#include <fcntl.h>

#define NO_MOUNT (-1)

struct mount_view {
	char *root; /* the way to its files */
	GArray *mounts;
	GHashTable *by_id;
	GHashTable *by_place; /* from place_key() */
};

void location_clear(struct location *location)
{
	g_clear_pointer(&location->path, g_free);
}

GArray *locations_new(void)
{
	GArray *locations = g_array_new(false, false, sizeof(struct location));

	g_array_set_clear_func(locations, (GDestroyNotify)location_clear);
	return locations;
}

void location_add(GArray *locations, struct location location)
{
	g_array_append_val(locations, location);
}

bool location_is_within(const struct location *inner, const struct location *outer)
{
	if (outer->device)
		return inner->device == outer->device &&
		       (g_str_equal(outer->path, "/") || place_is_within(inner->path, outer->path));
	for (const char *rest = inner->path; rest; rest = strchr(rest + 1, '/'))
		if (place_is_within(rest, outer->path))
			return true;
	return false;
}

static char *place_key(const struct mount_point *parent, const char *target, size_t length)
{
	return g_strdup_printf("%d %.*s", parent ? parent->id : NO_MOUNT, (int)length, target);
}

const struct mount_point *mount_view_mount_by_id(const struct mount_view *view, int id)
{
	return g_hash_table_lookup(view->by_id, GINT_TO_POINTER(id));
}

static const struct mount_point *parent_of(const struct mount_view *view,
					   const struct mount_point *point)
{
	return point->parent_id == point->id ? NULL
					     : mount_view_mount_by_id(view, point->parent_id);
}

struct mount_view *mount_view_read(pid_t pid, GError **error)
{
	GArray *mounts = mounts_read(pid, error);

	if (!mounts)
		return NULL;

	struct mount_view *view = g_new0(struct mount_view, 1);
	view->root = g_strdup_printf("/proc/%d/root", pid);
	view->mounts = mounts;
	view->by_id = g_hash_table_new(NULL, NULL);
	view->by_place = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (guint i = 0; i < mounts->len; i++)
		g_hash_table_insert(view->by_id, GINT_TO_POINTER(MOUNT_AT(mounts, i)->id),
				    MOUNT_AT(mounts, i));
	for (guint i = 0; i < mounts->len; i++) {
		struct mount_point *point = MOUNT_AT(mounts, i);

		g_hash_table_insert(
			view->by_place,
			place_key(parent_of(view, point), point->target, strlen(point->target)),
			point);
	}
	return view;
}

void mount_view_free(struct mount_view *view)
{
	g_free(view->root);
	g_array_unref(view->mounts);
	g_hash_table_unref(view->by_id);
	g_hash_table_unref(view->by_place);
	g_free(view);
}

const GArray *mount_view_mounts(const struct mount_view *view)
{
	return view->mounts;
}

/* Descends as the kernel does, since the longest matching target may be hidden by a later mount. */
const struct mount_point *mount_view_mount_of(const struct mount_view *view, const char *real)
{
	const struct mount_point *reached = NULL;

	for (size_t length = 1;;) {
		g_autofree char *key = place_key(reached, real, length);
		const struct mount_point *above = g_hash_table_lookup(view->by_place, key);

		if (above)
			reached = above;
		else if (real[length])
			length += 1 + strcspn(real + length + 1, "/");
		else
			return reached;
	}
}

static struct location locate_on(const struct mount_point *point, const char *real)
{
	if (!point || !g_str_has_prefix(real, point->target))
		return (struct location){ 0, g_strdup(real) };
	return (struct location){
		point->device, g_build_filename(point->root, real + strlen(point->target), NULL)
	};
}

struct location mount_view_locate(const struct mount_view *view, const char *real)
{
	return locate_on(mount_view_mount_of(view, real), real);
}

struct location mount_view_locate_covered(const struct mount_view *view,
					  const struct mount_point *point)
{
	return locate_on(parent_of(view, point), point->target);
}

static bool may_stall(const struct mount_view *view, const char *real)
{
	const struct mount_point *point = mount_view_mount_of(view, real);

	return point && point->may_stall;
}

static char *link_read(const char *step, const void *data)
{
	const struct mount_view *view = data;
	g_autofree char *path = g_strconcat(view->root, step, NULL);

	/* /proc/self meant whoever wrote the path. */
	if (g_str_equal(step, "/proc/self") || may_stall(view, step))
		return NULL;
	return g_file_read_link(path, NULL);
}

char *mount_view_resolve(const struct mount_view *view, const char *path)
{
	return place_trace("/", path, link_read, view);
}

bool mount_view_may_have(const struct mount_view *view, const char *real)
{
	g_autofree char *path = g_strconcat(view->root, real, NULL);
	struct statx status;

	return may_stall(view, real) || place_stat(AT_FDCWD, path, &status) ||
	       (errno != ENOENT && errno != ENOTDIR);
}
