/* Whether nobody else would come upon a temporary file by its name. Does no I/O. */
#pragma once

#include <stdbool.h>

/*
 * True for what mktemp and its kin make. False for a word, a date, a pid or a commit's hash, which
 * another job may use too, and for the few random names that look like those.
 */
bool temp_name_is_random(const char *name);

/* A name that people choose, such as e2eTests, can look random. Only mktemp's mode comes with it.
 */
bool temp_is_private(const char *name, unsigned mode);
