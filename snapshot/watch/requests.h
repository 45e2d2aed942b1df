/* The watcher's end of its socket: those who have asked it to drain, and wait for the reply. */
#pragma once

#include "snapshot/watch/lineage.h"

/* A request is one pid_t: this, 0, or a pid to ask about. All but this one drain first. */
#define WATCHER_QUIT (-1)
/* A reply is one byte. There is none if the claims could not be saved. */
#define WATCHER_OURS 'y'
#define WATCHER_NOT_OURS 'n'

typedef struct requests Requests;

/* Takes over the listening socket. */
struct requests *requests_new(int listen_fd);
/* Those that still wait get no reply. */
void requests_free(struct requests *requests);

/* Appends a struct pollfd for each descriptor on which a request may come, the listener last. */
void requests_poll_fds(const struct requests *requests, GArray *poll_fds);

enum watcher_request { WATCHER_REQUEST_NONE, WATCHER_REQUEST_DRAIN, WATCHER_REQUEST_QUIT };

/* Reads all that have come, and waits for nobody. Gives the strongest of them. */
enum watcher_request requests_take(struct requests *requests);
/* After the round that followed: settles the replies to those just taken. */
void requests_weigh(struct requests *requests, struct lineage *lineage);

bool requests_are_waiting(const struct requests *requests);
/* Lets go of those that wait, with their replies only if the claims were `saved`. */
void requests_finish(struct requests *requests, bool saved);
