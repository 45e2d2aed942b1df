/* What a process has open. One that cannot be looked into has nothing. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct open_file {
	int fd;
	char *link; /* a path, or such as "pipe:[12]" */
	mode_t type;
	guint64 device, inode;
	bool reads, writes;
};

/* An array of struct open_file. */
GArray *open_files_read(pid_t pid);
#define OPEN_FILE_AT(files, i) (&g_array_index(files, struct open_file, i))

/* The same for many processes: each is read when it is first asked for. */
typedef struct open_files OpenFiles;

struct open_files *open_files_new(void);
void open_files_free(struct open_files *open_files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OpenFiles, open_files_free)
/* The table owns the array, until it forgets. */
const GArray *open_files_of(struct open_files *open_files, pid_t pid);
void open_files_forget(struct open_files *open_files);

/* A name that both ends of a pipe share. NULL if it is no pipe. */
char *open_file_pipe(const struct open_file *file);
/* Adds the names of the pipes that are written to; with `only_standard`, as stdout or stderr. */
void open_files_add_outlets(const GArray *files, bool only_standard, GHashTable *pipes);
