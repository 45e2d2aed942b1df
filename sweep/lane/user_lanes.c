#include "sweep/lane/user_lanes.h"

#include "policy/base/descriptor.h"
#include "policy/base/fault.h"
#include "policy/base/interrupt.h"
#include "policy/base/text.h"
#include "snapshot/host/place.h"
#include "snapshot/store/manifests.h"
#include "snapshot/store/runs.h"
#include "sweep/lane/retire.h"
#include "sweep/lane/term.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

static char *top_of(const char *run)
{
	return g_strconcat(LANE_PARENT "/" LANE_TOP_PREFIX, run, NULL);
}

/* Reads the term of another user's lane. UNKNOWN for anything else, and while its run holds it. */
static enum answer idle_term_read(const char *run, uid_t *owner, struct term *term)
{
	g_autofree char *top = top_of(run);
	struct statx status;

	if (strlen(run) != RUN_ID_LENGTH || !place_stat(AT_FDCWD, top, &status) ||
	    status.stx_uid == 0 || place_is_mount(&status))
		return ANSWER_UNKNOWN;
	*owner = status.stx_uid;

	AUTO_FD int fd = open(top, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	enum answer known = fd < 0 ? ANSWER_UNKNOWN : term_read(fd, run, term);
	/* Its maker locks it before it writes the files, so this is never in the maker's way. */
	return known != ANSWER_UNKNOWN && flock(fd, LOCK_EX | LOCK_NB) == 0 ? known
									    : ANSWER_UNKNOWN;
}

/* Where the term does not tell when it ended, its age counts from when it was first found idle. */
static bool age_find(struct store *store, const char *run, const struct term *term, gint64 *age_ms,
		     GError **error)
{
	const struct manifest ending = { .kind = MANIFEST_USER_LANE,
					 .key = (char *)run,
					 .boot_id = term->boot_id,
					 .uptime_ms = term->ended_ms };
	g_autoptr(Manifest) found = NULL;

	if (term->boot_id && manifest_age(store, &ending, age_ms))
		return true;
	return manifests_read(store, MANIFEST_USER_LANE, run, &found, error) &&
	       ((found && manifest_age(store, found, age_ms)) ||
		manifests_write_restarted(store, &ending, error));
}

bool user_lanes_check(struct store *store, const struct live_config *live, const char *run,
		      bool all, uid_t *owner, GError **error)
{
	g_auto(Term) term = { .keep_ms = G_MAXINT64 };
	gint64 age_ms = 0;
	uid_t uid = 0;

	if (idle_term_read(run, &uid, &term) == ANSWER_UNKNOWN)
		return true;
	if (g_strcmp0(term.config_path ? term.config_path : CONFIG_DEFAULT_PATH,
		      live->main_file.path) == 0)
		term.keep_ms = live->config->policy.keep_lanes_ms;
	if (!all && !age_find(store, run, &term, &age_ms, error))
		return false;
	if (all || age_ms >= term.keep_ms)
		*owner = uid;
	return true;
}

static bool manifests_forget_gone(struct store *store, GError **error)
{
	g_autoptr(GPtrArray) manifests = manifests_without_row(store, MANIFEST_USER_LANE, error);

	for (guint i = 0; manifests && i < manifests->len; i++) {
		const struct manifest *manifest = manifests->pdata[i];
		g_autofree char *top = top_of(manifest->key);
		struct statx status;

		if (!place_stat(AT_FDCWD, top, &status))
			manifests_delete(store, MANIFEST_USER_LANE, manifest->key);
	}
	return manifests != NULL;
}

bool user_lanes_purge(struct store *store, const struct live_config *live, gint64 deadline_ms,
		      GPtrArray *notes, GError **error)
{
	if (geteuid() != 0)
		return true;

	g_autoptr(GPtrArray) runs = manifests_list_names(LANE_PARENT, LANE_TOP_PREFIX, NULL);
	g_autoptr(LaneUsers) users = NULL;
	for (guint i = 0; runs && i < runs->len; i++) {
		g_autofree char *top = top_of(runs->pdata[i]);
		g_autoptr(GError) failure = NULL;
		uid_t owner = 0;
		bool gone = false;

		if (!interrupt_allows(deadline_ms))
			return true;
		if (user_lanes_check(store, live, runs->pdata[i], false, &owner, &failure) &&
		    owner == 0)
			continue;
		if (!users && !(users = retire_survey(error)))
			return false;
		if (!failure && retire_lane(top, owner, users, deadline_ms, &gone, &failure))
			continue;
		if (!g_error_matches(failure, FAULT, FAULT_HELD_BACK))
			text_add_line(notes, "cannot purge another user's lane %s: %s", top,
				      failure->message);
	}
	return manifests_forget_gone(store, error);
}
