/*
 * What a proxy knows: the objects that its clients made, which it saves as traces, and those that
 * they used, which it keeps in memory for other runs' sweeps to ask about. Safe in any thread.
 */
#pragma once

#include "snapshot/proxy/creations.h"
#include "snapshot/proxy/paths.h"
#include "snapshot/proxy/relay.h"

typedef struct record Record;

/* Borrows all three. One that takes over from a killed proxy cannot know what has been used. */
struct record *record_new(struct store *store, const struct run *run,
			  const struct proxy_paths *paths, bool takes_over);

typedef struct record_client {
	struct record *record;
	struct relay_hooks hooks;
	GArray *makers; /* the client, and its ancestors that are not the owner's too */
	char **made_by;
	struct creations creations; /* of the request that is under way */
	char *earlier;		    /* see struct rewrite */
	bool indirect;		    /* it may be in a container that has the proxy's socket */
	bool vanished; /* before its ancestors were read; a daemon that stays may be one */
} RecordClient;

/* Call it at once, while the process is still there. It must not move afterwards. */
void record_client_init(struct record_client *client, struct record *record, pid_t pid);
void record_client_clear(struct record_client *client);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecordClient, record_client_clear)

/* From now on nothing is recorded, and no container gets the proxy's socket. */
void record_close(struct record *record);

/* Whether a create or a start still awaits its answer. */
bool record_is_waiting(struct record *record);
/* Whether it has given a container the proxy's socket. */
bool record_has_lent(struct record *record);
/* An array of mentions, or JSON's null if anything may have been used. */
json_t *record_uses(struct record *record);
