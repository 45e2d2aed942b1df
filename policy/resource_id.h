/* What tells a resource from a later one with the same name. Its kind says which member is set. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Any identity, as it is stored and compared. */
struct stamp {
	gint64 number;
	gint64 generation; /* tells apart two that had the number in turn; 0 if unknown */
	gint64 revision;   /* changes when the same one is rewritten; 0 if that does not count */
};

/* Each member lies over the stamp and fills it, so its order is part of the stored form. */
union resource_id {
	struct stamp stamp;
	/*
	 * It has no device number, since those may change at a reboot. An engine's object has the
	 * identity of its directory, or zeros where sweepsafe sees none.
	 */
	struct {
		gint64 inode;
		gint64 born_ns;	   /* 0 if the file system does not say */
		gint64 changed_ns; /* the ctime of an IS_REWRITTEN file; 0 for the rest */
	} file;
	struct {
		gint64 uid, unused[2];
	} account;
	struct {
		gint64 gid, unused[2];
	} group;
	struct {
		gint64 unused_number, start_ms, unused; /* its pid is its name */
	} process;
	struct {
		gint64 unused_number, changed_ns, unused;
	} ipc;
	struct {
		gint64 inode, changed_ns, unused;
	} netns;
	struct {
		gint64 index, unused[2];
	} link;
	struct {
		gint64 hash, unused[2]; /* of what is mounted, attached or running under the name */
	} digest;
};

/* The same resource, though perhaps rewritten. */
static inline bool resource_id_is_same(const union resource_id *one, const union resource_id *other)
{
	return one->stamp.number == other->stamp.number &&
	       (!one->stamp.generation || !other->stamp.generation ||
		one->stamp.generation == other->stamp.generation);
}
