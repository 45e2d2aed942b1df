#include "sweep/apply/older_files.h"

#include "policy/base/clock.h"
#include "snapshot/host/place.h"
#include "snapshot/host/tree.h"

#define SKELETON_PATH "/etc/skel"
/* Files are dated by a clock that moves only at a tick. */
#define TICK_NS (10 * NS_PER_MS)

struct search {
	gint64 deadline_ms, born_ns;
	GHashTable *skeleton; /* NULL until it is needed */
	bool found;
};

static char *likeness_of(const char *name, const struct statx *status)
{
	return g_strdup_printf("%llu %lld %s", status->stx_size, status->stx_mtime.tv_sec, name);
}

static enum tree_step skeleton_note(const struct tree_entry *entry, void *likenesses)
{
	struct statx status;

	if (place_stat(entry->parent_fd, entry->name, &status))
		g_hash_table_add(likenesses, likeness_of(entry->name, &status));
	return TREE_ENTER;
}

/* useradd keeps the dates too. */
static bool is_from_skeleton(struct search *search, const char *name, const struct statx *status)
{
	g_autofree char *likeness = likeness_of(name, status);

	if (!search->skeleton) {
		search->skeleton = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
		tree_walk(SKELETON_PATH,
			  &(struct tree_visitor){ skeleton_note, NULL, search->skeleton }, NULL);
	}
	return g_hash_table_contains(search->skeleton, likeness);
}

static enum tree_step entry_date(const struct tree_entry *entry, void *data)
{
	struct search *search = data;
	struct statx status;

	if (clock_left_ms(search->deadline_ms) == 0 ||
	    !place_stat(entry->parent_fd, entry->name, &status)) {
		search->found = true;
		return TREE_STOP;
	}
	if (tree_is_top(entry))
		search->born_ns = status.stx_mask & STATX_BTIME ? place_time_ns(status.stx_btime)
								: G_MAXINT64;
	search->found = place_is_sole_copy_from_before(&status, search->born_ns - TICK_NS) &&
			!is_from_skeleton(search, entry->name, &status);
	return search->found ? TREE_STOP : TREE_ENTER;
}

bool older_files_may_be_in(const char *real, gint64 deadline_ms)
{
	struct search search = { .deadline_ms = deadline_ms };
	bool walked = tree_walk(real, &(struct tree_visitor){ entry_date, NULL, &search }, NULL);

	g_clear_pointer(&search.skeleton, g_hash_table_unref);
	return search.found || !walked;
}
