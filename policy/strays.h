/* How strays are named: a list of kinds, an id, and a protect line. Does no I/O. */
#pragma once

#include "policy/kinds.h"

#include <glib.h>

/*
 * Reads a list as a person types it, such as "tmp, process", "all" or "none". *kinds_text is the
 * form that a run records: "process,tmp", or NULL for none. "all" stands for every kind but an
 * engine's, and stays as a last word.
 */
bool strays_parse(const char *typed, char **kinds_text, GError **error);
/* Whether strays of the kind may be removed. */
bool strays_include(const char *kinds_text, enum part_kind kind);
/* Whether they are at least reported. */
bool strays_look_at(const char *kinds_text, enum part_kind kind);
/* Whether it includes any of an engine's kinds. */
bool strays_name_engines(const char *kinds_text);

/* "KIND:KEY" */
char *stray_id(enum part_kind kind, const char *key);
/* PART_KIND_COUNT unless the text starts with a stray's kind and a colon. */
enum part_kind stray_kind_of(const char *id);

/* The glob for ids that a KIND:GLOB means. Fails, with the right spelling, if it fits none. */
char *stray_glob_parse(const char *typed, GError **error);
