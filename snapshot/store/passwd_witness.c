#include "snapshot/store/passwd_witness.h"

#include "policy/base/descriptor.h"
#include "snapshot/host/accounts.h"
#include "snapshot/store/manifests.h"
#include "snapshot/store/sql.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define DIRECTORY "/etc"
#define PREFIX ".sweepsafe-passwd-"
#define DRAFT ACCOUNTS_PATH "+"

static char *path_of(gint64 changed_ns)
{
	return g_strdup_printf(DIRECTORY "/" PREFIX "%" G_GINT64_FORMAT, changed_ns);
}

static bool is_draft(const char *path)
{
	struct stat witness, draft;

	return lstat(path, &witness) == 0 && lstat(DRAFT, &draft) == 0 &&
	       witness.st_ino == draft.st_ino;
}

bool passwd_witness_make(gint64 changed_ns)
{
	g_autofree char *path = path_of(changed_ns);
	AUTO_FD int fd = open(DRAFT, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	return fd >= 0 && link(DRAFT, path) == 0;
}

void passwd_witness_dismiss(gint64 changed_ns)
{
	g_autofree char *path = path_of(changed_ns);
	struct stat status;

	/* With a third name, an earlier sweep's witness depends on it. */
	if (is_draft(path) && lstat(path, &status) == 0 && status.st_nlink == 2)
		unlink(DRAFT);
	unlink(path);
}

void passwd_witnesses_prune(struct store *store)
{
	g_autoptr(GPtrArray) times = manifests_list_names(DIRECTORY, PREFIX, NULL);

	for (guint i = 0; times && i < times->len; i++) {
		gint64 changed_ns = g_ascii_strtoll(times->pdata[i], NULL, 10);
		bool needed = SQL_DO(store,
				     "SELECT 1 FROM removal WHERE state = 'begun' AND"
				     " passwd_changed_ns = ? LIMIT 1",
				     changed_ns);

		if (sql_finish(store, NULL) && !needed)
			passwd_witness_dismiss(changed_ns);
	}
}

bool passwd_witness_denies(gint64 changed_ns, const char *user)
{
	g_autofree char *path = path_of(changed_ns), *text = NULL;
	g_autofree char *row = g_strconcat("\n", user, ":", NULL);

	return is_draft(path) ||
	       (g_file_get_contents(path, &text, NULL, NULL) && strstr(text, row));
}
