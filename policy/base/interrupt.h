/* INT and TERM, held back so that work stops between two steps and not within one. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* From here on they only become pending. One that the caller ignores stays ignored. */
void interrupt_defer(void);
bool interrupt_is_pending(void);

/* Whether none is pending, and the deadline has not passed. */
bool interrupt_allows(gint64 deadline_ms);

/* Does to this process what any signal does by default, though without a core dump. */
void interrupt_suffer(int number);
