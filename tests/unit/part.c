#include "policy/part.h"
#include "policy/base/descriptor.h"
#include "snapshot/host/stamp.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define AGENT "user 1000 0 0 ci-a\nhome 11 500 0 /home/ci-a\nkey 12 600 700 /keys/a\n"

static const char *const names[] = { "/keys/a", " a  b ", "a\nuser 0 0 0 root", "a\\n\"",
				     "\377\0017" };

START_TEST(a_part_comes_back_from_its_stored_form)
{
	g_autoptr(GArray) parts = parts_new();

	parts_put(parts, &(struct part){ .kind = PART_KEY,
					 .name = (char *)names[_i],
					 .id.file.inode = G_MININT64,
					 .id.file.born_ns = G_MAXINT64,
					 .id.file.changed_ns = 3 });

	g_autofree char *stored = parts_format(parts);
	g_autoptr(GArray) read = parts_parse(stored);
	ck_assert(read && read->len == 1);

	const struct part *part = PART_AT(read, 0);
	ck_assert_str_eq(part->name, names[_i]);
	ck_assert(part->kind == PART_KEY && part->id.file.inode == G_MININT64);
	ck_assert(part->id.file.born_ns == G_MAXINT64 && part->id.file.changed_ns == 3);
}
END_TEST

static const struct {
	enum part_kind kind;
	union resource_id id;
	const char *stored;
	gint64 born_ns;
} identities[] = {
	{ PART_KEY, { .file = { .inode = 7, .born_ns = 8, .changed_ns = 9 } }, "key 7 8 9 a\n", 8 },
	{ PART_USER, { .account.uid = 7 }, "user 7 0 0 a\n", 0 },
	{ PART_STRAY_GROUP, { .group.gid = 7 }, "group 7 0 0 a\n", 0 },
	{ PART_STRAY_PROCESS, { .process.start_ms = 8 }, "process 0 8 0 a\n", 0 },
	{ PART_STRAY_IPC, { .ipc.changed_ns = 8 }, "ipc 0 8 0 a\n", 0 },
	{ PART_STRAY_NETNS, { .netns = { .inode = 7, .changed_ns = 8 } }, "netns 7 8 0 a\n", 0 },
	{ PART_STRAY_LINK, { .link.index = 7 }, "link 7 0 0 a\n", 0 },
	{ PART_STRAY_MOUNT, { .digest.hash = 7 }, "mount 7 0 0 a\n", 0 },
};

START_TEST(each_identity_has_its_stored_form_and_only_a_file_has_a_birth)
{
	g_autoptr(GArray) parts = parts_new();

	parts_put(parts, &(struct part){ .kind = identities[_i].kind,
					 .name = (char *)"a",
					 .id = identities[_i].id });

	g_autofree char *stored = parts_format(parts);
	ck_assert_str_eq(stored, identities[_i].stored);
	ck_assert_int_eq(part_born_ns(PART_AT(parts, 0)), identities[_i].born_ns);
}
END_TEST

START_TEST(parts_are_stored_by_kind_and_once_each)
{
	g_autoptr(GArray) parts = parts_parse("key 1 2 3 /keys/a"), agent = parts_parse(AGENT);

	for (guint i = agent->len; i-- > 0;)
		parts_put(parts, PART_AT(agent, i));

	g_autofree char *stored = parts_format(parts);
	ck_assert_str_eq(stored, AGENT);
}
END_TEST

static const char *const damaged[] = {
	"key 1 2 3",	    "door 1 2 3 a", "key x 2 3 a",
	"key 1 2.5 3 a",    "key 1 2  a",   "key 9223372036854775808 2 3 a",
	(AGENT "rundir 1"),
};

START_TEST(a_damaged_form_is_not_taken_for_fewer_parts)
{
	ck_assert_msg(!parts_parse(damaged[_i]), "%s", damaged[_i]);
}
END_TEST

static const struct {
	const char *story, *now;
	const char *changed;
	bool overlaps;
} changes[] = {
	{ "nothing happened", AGENT, NULL, true },
	{ "a part that has gone is no change", "home 11 500 0 /home/ci-a", NULL, true },
	{ "an account proves no overlap", "user 1000 0 0 ci-a", NULL, false },
	{ "a new part", AGENT "rundir 13 0 0 /run/ci/a", "/run/ci/a", true },
	{ "another uid", "user 1001 0 0 ci-a", "ci-a", false },
	{ "another inode", "home 99 500 0 /home/ci-a", "/home/ci-a", false },
	{ "the inode was used again", "home 11 501 0 /home/ci-a", "/home/ci-a", false },
	{ "a mount hides the birth time", "home 11 0 0 /home/ci-a", NULL, true },
	{ "the key was rewritten", "key 12 600 701 /keys/a", "/keys/a", true },
};

START_TEST(a_part_is_told_from_a_later_one_with_its_name)
{
	g_autoptr(GArray) earlier = parts_parse(AGENT), now = parts_parse(changes[_i].now);
	const struct part *changed = parts_changed(earlier, now);

	ASSERT_TEXT(changes[_i].story, changed ? changed->name : NULL, changes[_i].changed);
	ck_assert_msg(parts_overlap(earlier, now) == changes[_i].overlaps, "%s", changes[_i].story);
}
END_TEST

START_TEST(a_stamp_is_of_the_entry_and_not_of_what_it_links_to)
{
	g_autofree char *directory = unit_directory();
	AUTO_FD int fd = open(directory, O_RDONLY);
	struct part link = { .kind = PART_KEY }, again = link, replacement = link;

	ck_assert_int_eq(part_stamp(&link, fd, "a"), ANSWER_NO);
	ck_assert(symlinkat(".", fd, "a") == 0 && symlinkat("nowhere", fd, "b") == 0);
	ck_assert_int_eq(part_stamp(&link, fd, "a"), ANSWER_YES);
	ck_assert_int_eq(part_stamp(&again, fd, "a"), ANSWER_YES);
	ck_assert(!link.is_directory && link.id.file.changed_ns && part_is_same(&link, &again));

	ck_assert_int_eq(renameat(fd, "b", fd, "a"), 0);
	ck_assert_int_eq(part_stamp(&replacement, fd, "a"), ANSWER_YES);
	ck_assert(!part_is_same(&link, &replacement));
	ck_assert_int_eq(part_stamp(&link, -1, "a"), ANSWER_UNKNOWN);
}
END_TEST

void part_tests(TCase *tests)
{
	ADD_TABLE(tests, a_part_comes_back_from_its_stored_form, names);
	ADD_TABLE(tests, each_identity_has_its_stored_form_and_only_a_file_has_a_birth, identities);
	tcase_add_test(tests, parts_are_stored_by_kind_and_once_each);
	ADD_TABLE(tests, a_damaged_form_is_not_taken_for_fewer_parts, damaged);
	ADD_TABLE(tests, a_part_is_told_from_a_later_one_with_its_name, changes);
	tcase_add_test(tests, a_stamp_is_of_the_entry_and_not_of_what_it_links_to);
}
