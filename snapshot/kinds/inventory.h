/* Finds the agents that a scope covers on this host. Changes nothing. */
#pragma once

#include "snapshot/kinds/observer.h"

#define INVENTORY_LIMIT_AGENTS 100000

typedef struct agent {
	char *id;
	char *user; /* NULL in a scope without accounts */
	GArray *parts;
	GArray *extras;	   /* what goes along; empty until inventory_add_extras() */
	char *doubt;	   /* why what was read of it cannot be trusted, or NULL */
	GPtrArray *rivals; /* other ids that a part's name could also spell, or NULL */
} Agent;

struct agent *agent_new(const char *id);
void agent_free(struct agent *agent);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Agent, agent_free)

/* Every agent, sorted by id. A directory that exists but cannot be read is an error. */
GPtrArray *inventory_take(const struct scope *scope, struct accounts *accounts, GError **error);
/* The agent with that id in an inventory, or NULL. */
struct agent *inventory_find(const GPtrArray *inventory, const char *id);

/* One agent as it is now, perhaps with no parts. */
struct agent *inventory_observe(struct host_view *host_view, const char *id, GError **error);
/* The agent on the host that has this id, or else this account name. *agent is NULL if none has. */
bool inventory_look_up(struct host_view *host_view, const char *name, struct agent **agent,
		       GError **error);
/* One that cannot be examined is a doubt about the agent. */
void inventory_add_extras(struct host_view *host_view, struct agent *agent);

/* The resolved paths of those parts and extras that have one. */
GPtrArray *inventory_paths(const GArray *parts, const GArray *extras, GError **error);

/* Opens one of the scope's directories for reading. *fd is -1 if it does not exist. */
bool inventory_open_directory(const char *directory, int *fd, GError **error);
/* The scope's directories, each once. The strings belong to the scope. */
GPtrArray *inventory_directories(const struct scope *scope);
