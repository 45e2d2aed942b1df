/* What the observers of kinds.def share. An observer lists and stamps, and changes nothing. */
#pragma once

#include "policy/part.h"
#include "snapshot/kinds/host_view.h"

struct subject {
	const char *id;
	const char *user; /* NULL in a scope without accounts */
	gint64 uid;	  /* -1 unless the account exists: a freed uid may be somebody else's */

	/* For kinds that are tied to it by their owner. */
	const char *account_rows;
	gint64 made_ns;		  /* the date at which its account was made, or 0 */
	bool strangers;		  /* somebody else's processes have its uid too */
	const GPtrArray *origins; /* the paths that a restore would put back */
};

/* Adds the subject's things of that kind to `found`. Only a part's path is left unresolved. */
#define OBSERVER(name) \
	bool name(G_GNUC_UNUSED struct host_view *host_view, G_GNUC_UNUSED enum part_kind kind, \
		  G_GNUC_UNUSED const struct subject *subject, G_GNUC_UNUSED GArray *found, \
		  G_GNUC_UNUSED GError **error)

typedef OBSERVER(kind_observer);

/* Calls the observer of the kind. */
kind_observer observe;
/* no_observer is for things that come and go so fast that the remover has to look for itself. */
#define KIND(id, name, noun, id_type, role, phase, disposal, traits, observer, remover) \
	kind_observer observer;
#include "policy/kinds.def"
#undef KIND

/* Adds that entry of the directory, if there is one. `name` may be NULL. */
bool host_view_entry(struct host_view *host_view, enum part_kind kind, const char *path,
		     const char *name, GArray *found, GError **error);
/* Adds each of its entries, other than a mount, that the uid owns. */
bool host_view_owned(struct host_view *host_view, enum part_kind kind, const char *path, gint64 uid,
		     GArray *found, GError **error);
/* Whether a resolved path is an entry of one of the directories. */
bool path_is_entry_of(const char *real, const char *const *directories);

/* Adds one that has only a name. */
void found_add(GArray *found, enum part_kind kind, const char *name);
