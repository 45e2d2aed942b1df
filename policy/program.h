/* What makes two processes the same program, though one was started after the other. Does no I/O.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Whether a process of this name is told from others by its words, as python3 and sleep are. */
bool program_needs_words(const char *name);

/*
 * A digest, since words may hold secrets. It is of the name without its version; for an
 * interpreter, of the script's; and for a tool such as sleep or sudo, of all the words. NULL for an
 * interpreter that runs no script.
 */
char *program_identity(const char *name, char *const *words);

/* For a shell, the identities of the programs that its words name, which it may be about to start.
 */
GPtrArray *program_identities_ahead(const char *name, char *const *words);
