/* Whether nobody else would come upon a temporary file by its name. Does no I/O. */
#pragma once

#include <stdbool.h>

/*
 * True for what mktemp and its kin make. False for a word, a date, a pid or a commit's hash, which
 * another job may use too, and for the few random names that look like those.
 */
bool temp_name_is_random(const char *name);
