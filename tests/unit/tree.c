/* Every link here points inside the test's own directory, so even a broken walk harms nothing. */
#include "snapshot/host/tree.h"
#include "policy/base/clock.h"
#include "policy/base/descriptor.h"
#include "snapshot/host/place.h"
#include "sweep/kinds/erase.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRECIOUS "neighbour/precious"

static void file_make(const char *path)
{
	ck_assert_msg(g_file_set_contents_full(path, "x", 1, G_FILE_SET_CONTENTS_NONE, 0600, NULL),
		      "%s", path);
}

static bool exists(const char *path)
{
	return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static void ground_prepare(void)
{
	g_autofree char *directory = unit_directory();

	ck_assert(chdir(directory) == 0 && g_mkdir_with_parents("top/sub/deep", 0700) == 0);
	ck_assert(mkdir("neighbour", 0700) == 0 && mkdir("top/empty", 0700) == 0);
	file_make(PRECIOUS);
	file_make("top/sub/deep/file");
	ck_assert(symlink("../neighbour", "top/link") == 0 && symlink("neighbour", "way") == 0);
	ck_assert_int_eq(mkfifo("top/fifo", 0600), 0);
}

static char *absolute(const char *path)
{
	g_autofree char *directory = getcwd(NULL, 0);

	return g_build_filename(directory, path, NULL);
}

struct journey {
	GHashTable *seen; /* "NAME" on arrival, "NAME/" on leaving */
	const char *turn_at;
	enum tree_step turn;
};

static enum tree_step arrival_note(const struct tree_entry *entry, void *data)
{
	struct journey *journey = data;

	ck_assert(g_hash_table_add(journey->seen, g_strdup(entry->name)));
	return g_strcmp0(entry->name, journey->turn_at) == 0 ? journey->turn : TREE_ENTER;
}

static void leaving_note(const struct tree_entry *entry, void *data)
{
	g_hash_table_add(((struct journey *)data)->seen, g_strconcat(entry->name, "/", NULL));
}

static const struct {
	const char *story, *start, *turn_at;
	enum tree_step turn;
	const char *seen;
} walks[] = {
	{ "everything once, and nothing behind a link", "top", NULL, 0,
	  "deep deep/ empty empty/ fifo file link sub sub/ top top/" },
	{ "a directory is skipped", "top", "sub", TREE_SKIP,
	  "empty empty/ fifo link sub top top/" },
	{ "the walk is stopped", "top/sub", "deep", TREE_STOP, "deep sub" },
	{ "the top is a link", "way", NULL, 0, "way" },
	{ "the top is a FIFO", "top/fifo", NULL, 0, "fifo" },
	{ "the parent is missing", "nowhere/top", NULL, 0, "" },
};

START_TEST(a_walk_sees_what_it_should)
{
	g_autofree char *start = absolute(walks[_i].start);
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct journey journey = { seen, walks[_i].turn_at, walks[_i].turn };

	ck_assert(tree_walk(start, &(struct tree_visitor){ arrival_note, leaving_note, &journey },
			    NULL));

	g_autofree char *got = unit_set_format(seen);
	ASSERT_TEXT(walks[_i].story, got, walks[_i].seen);
}
END_TEST

static enum tree_step swap_for_link(const struct tree_entry *entry, G_GNUC_UNUSED void *data)
{
	ck_assert_str_ne(entry->name, "precious");
	if (g_str_equal(entry->name, "empty"))
		ck_assert(rmdir("top/empty") == 0 && symlink("../neighbour", "top/empty") == 0);
	return TREE_ENTER;
}

static enum tree_step move_away(const struct tree_entry *entry, G_GNUC_UNUSED void *data)
{
	if (g_str_equal(entry->name, "file"))
		ck_assert_int_eq(rename("top/sub/deep", "neighbour/deep"), 0);
	return TREE_ENTER;
}

static const struct {
	struct tree_visitor visitor;
	const char *complaint;
} meddlings[] = {
	{ { .arrive = swap_for_link }, "top/empty: " },
	{ { .arrive = move_away }, "moved during the walk" },
};

START_TEST(a_walk_is_not_led_out_by_changes_under_it)
{
	g_autofree char *top = absolute("top");
	g_autoptr(GError) error = NULL;

	ck_assert(!tree_walk(top, &meddlings[_i].visitor, &error));
	ASSERT_HAS(error->message, meddlings[_i].complaint);
}
END_TEST

static const struct {
	const char *path;
	bool done;
} erasures[] = {
	{ "top", true },     { "way", true },		{ "top/fifo", true },
	{ "missing", true }, { "way/precious", false },
};

START_TEST(erasing_takes_the_path_and_nothing_behind_a_link)
{
	g_autofree char *path = absolute(erasures[_i].path);

	ck_assert_msg(erase_tree(path, NULL) == erasures[_i].done, "%s", erasures[_i].path);
	ck_assert(exists(path) != erasures[_i].done);
	ck_assert(exists(PRECIOUS));
}
END_TEST

START_TEST(odd_names_hard_links_and_closed_directories_are_erased)
{
	g_autofree char *top = absolute("top");

	file_make("top/-rf \n\xff");
	ck_assert_int_eq(link(PRECIOUS, "top/hard"), 0);
	ck_assert(chmod("top/sub/deep", 0500) == 0 && chmod("top/sub", 0) == 0);
	ck_assert(erase_tree(top, NULL));
	ck_assert(!exists("top") && exists(PRECIOUS));
}
END_TEST

START_TEST(a_tree_deeper_than_any_path_is_erased_with_few_descriptors)
{
	g_autofree char *top = absolute("top");
	AUTO_FD int fd = open("top", O_RDONLY);
	struct rlimit usual;

	for (int depth = 0; depth < PATH_MAX / 2; depth++) {
		AUTO_FD int parent_fd = fd;

		ck_assert_int_eq(mkdirat(parent_fd, "down", 0700), 0);
		fd = openat(parent_fd, "down", O_RDONLY);
	}
	ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &usual), 0);
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, usual.rlim_max }), 0);
	ck_assert(erase_tree(top, NULL));
	ck_assert(!exists("top") && exists(PRECIOUS));
}
END_TEST

START_TEST(a_measure_finds_the_newest_change_or_fails_at_its_deadline)
{
	g_autofree char *top = absolute("top");
	struct tree_measure measure = { 0 };
	struct stat status;

	file_make("top/sub/deep/file");
	ck_assert_int_eq(stat("top/sub/deep/file", &status), 0);
	ck_assert(tree_measure(top, clock_boot_ms() + HOUR_MS, &measure, NULL));
	ck_assert_int_eq(measure.newest_ns,
			 status.st_ctim.tv_sec * NS_PER_SECOND + status.st_ctim.tv_nsec);
	ck_assert_int_ge(measure.bytes, status.st_blocks * 512);
	ck_assert(!tree_measure(top, clock_boot_ms(), &measure, NULL));
}
END_TEST

START_TEST(a_path_with_a_link_among_its_parents_is_not_erased)
{
	g_autofree char *here = g_get_current_dir();
	g_autofree char *through_link = g_build_filename(here, "turned", "precious", NULL);

	ck_assert(symlink("neighbour", "turned") == 0 && exists(through_link));
	ck_assert(!erase_tree(through_link, NULL));
	ck_assert(exists(PRECIOUS));
}
END_TEST

START_TEST(a_longer_name_is_not_within_a_directory)
{
	ck_assert(place_is_within("/run/a", "/run/a") && place_is_within("/run/a/b", "/run/a"));
	ck_assert(!place_is_within("/run/a-2", "/run/a") && !place_is_within("/run", "/run/a"));
}
END_TEST

void tree_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, ground_prepare, NULL);
	ADD_TABLE(tests, a_walk_sees_what_it_should, walks);
	ADD_TABLE(tests, a_walk_is_not_led_out_by_changes_under_it, meddlings);
	ADD_TABLE(tests, erasing_takes_the_path_and_nothing_behind_a_link, erasures);
	tcase_add_test(tests, a_path_with_a_link_among_its_parents_is_not_erased);
	tcase_add_test(tests, a_longer_name_is_not_within_a_directory);
	tcase_add_test(tests, odd_names_hard_links_and_closed_directories_are_erased);
	tcase_add_test(tests, a_tree_deeper_than_any_path_is_erased_with_few_descriptors);
	tcase_add_test(tests, a_measure_finds_the_newest_change_or_fails_at_its_deadline);
}
