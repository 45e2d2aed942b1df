/*
 * Which files the host's processes use: as working or root directory, program, open or mapped
 * file, lock or bound socket. Files are compared by device and inode, since the same path means
 * different things in different mount namespaces. Mounts and loop devices count too (backing.h).
 */
#pragma once

#include "policy/verdict.h"
#include "snapshot/host/backing.h"

typedef struct usage Usage;

/* Looks at every process that the caller may look at, other than itself. */
struct usage *usage_survey(GError **error);
void usage_free(struct usage *usage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Usage, usage_free)

/* When the survey began. */
gint64 usage_taken_ms(const struct usage *usage);

/* For YES, *why says who uses it; for UNKNOWN, what could not be read. */
enum answer usage_find(const struct usage *usage, const struct usage_question *question,
		       char **why);

/* A process, other than these, that root could not look into for lack of CAP_SYS_PTRACE; or 0. */
pid_t usage_hidden_outsider(const struct usage *usage, GHashTable *insiders);
