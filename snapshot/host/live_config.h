/* The probes, protect lines and policy of the moment: read again just before they count. */
#pragma once

#include "snapshot/host/config_file.h"

typedef struct live_config {
	struct config_file main_file;
	bool main_is_private; /* a job's own file, whose recorded probes count beside its present
				 ones */
	GArray *guests;	      /* other main files, which lend their probes and protect lines */
	GArray *texts;	      /* all that `config` was read from, the drop-ins too */
	GArray *earlier;      /* drop-ins as they were before */
	GPtrArray *accepted;  /* texts that a command has worked with: no slip in them is refused */
	struct config *config;
} LiveConfig;

/* `guest` is a file that a run or this command has accepted already, or NULL. */
struct live_config *live_config_new(const struct config_file *main_file,
				    const struct config_file *guest, GError **error);
/*
 * For work that another command left behind. Its file may lie in a checkout that a later job has
 * replaced, so only the operator's `reap` of that same file drops its recorded probes. `asked`
 * may be NULL.
 */
struct live_config *live_config_recall(const struct config_file *recorded,
				       const struct config_file *asked,
				       const struct config_file *callers, bool by_operator,
				       GError **error);
/* The defaults alone, without even the drop-ins. */
struct live_config *live_config_new_bare(void);
void live_config_free(struct live_config *live);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LiveConfig, live_config_free)

/* From the next refresh on, this text counts too while that drop-in is cut short of it. */
void live_config_recall_drop_in(struct live_config *live, const char *path, const char *text);

/*
 * A drop-in that has been cut short since the last refresh keeps its earlier text too. After an
 * error the configuration is the earlier one, and must not justify a removal.
 */
bool live_config_refresh(struct live_config *live, bool *changed, GError **error);

/* A main file other than that one which has a say; empty if there is none. */
const struct config_file *live_config_other_file(const struct live_config *live,
						 const struct config_file *known);

/*
 * How long a removal is kept. It follows its own configuration: as that is now, if this moment has
 * read the same file, and otherwise as it was then.
 */
gint64 live_config_keep_ms(const struct live_config *live, const char *its_path,
			   gint64 its_keep_ms);

/* Fails where nothing could tell a tenant from a leak, and nobody has said that none exist. */
bool live_config_check_probes(const struct live_config *live, GError **error);
/* Fails where there is no configuration, or it covers nothing. */
bool live_config_check_scope(const struct live_config *live, GError **error);

/* There is one history and one host for all, so a job's file cannot shorten these. */
struct retention {
	gint64 history_ms;
	gint64 restored_ms; /* the record of a restore is what protects the agent */
};

struct retention live_config_retention(const struct live_config *live);
