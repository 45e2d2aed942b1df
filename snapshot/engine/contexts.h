/* Docker's contexts: named engines, which a client chooses among unless DOCKER_HOST is set. */
#pragma once

#include <glib.h>
#include <jansson.h>

#define CONTEXT_VARIABLE "DOCKER_CONTEXT"
#define CONTEXT_CONFIG_VARIABLE "DOCKER_CONFIG"
#define CONTEXT_FILE_LIMIT_BYTES ((size_t)16 << 20)

/* Its value, or NULL if it is unset or empty, which is the same to a client. */
const char *context_variable(char **environment, const char *name);
/* Where a client with this environment keeps its files. */
char *context_directory(char **environment);
/* One of those files, or NULL. */
json_t *context_file_read(const char *directory, const char *name);

/* The context that it would choose without DOCKER_HOST. NULL for the default one. */
char *context_chosen(char **environment);
/* Where that context leads, spelled as DOCKER_HOST is. Empty if that is not known. */
char *context_host(char **environment, const char *name);
