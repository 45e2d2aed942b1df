/* Gathers what the rule on signs of life needs of an agent, and words its ruling. */
#pragma once

#include "snapshot/host/live_config.h"
#include "sweep/plan/busy.h"

struct life {
	const struct request *request;
	const struct live_config *live;
	struct busy *busy;
	struct host_view *host_view;
	GArray *forgettings; /* see forgotten.h; NULL where they are of no concern */
	bool plain_rule;     /* the command line says that no sign counts */
};

/* With YES, *why also gives the command that removes it. */
enum answer life_shows(const struct life *life, const struct candidate *candidate, char **why);
