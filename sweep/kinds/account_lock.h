/* The lock that lckpwdf(3) takes. That call itself waits for a fixed 15 s. */
#pragma once

#include "policy/verdict.h"

#include <glib.h>

/* -1 after an error. Closing it releases the lock. */
int account_lock_open(GError **error);
/*
 * Waits in the kernel's queue, as shadow's tools do: one who only tries now and then never gets a
 * lock that others queue for. False at the deadline, though it tries once even then.
 */
bool account_lock_await(int fd, gint64 deadline_ms);
void account_lock_release(int fd);
/* Whether somebody has it just now. */
bool account_lock_is_taken(void);

/* A lock that is kept for a later step, and that is released by itself if that step is slow. */
struct account_turn;

/* Takes the descriptor. NULL if the lock cannot be kept. */
struct account_turn *account_turn_keep(int fd, gint64 longest_ms);
/* Frees it, and gives back the descriptor, which may have lost the lock. */
int account_turn_claim(struct account_turn *turn);
void account_turn_free(struct account_turn *turn);
