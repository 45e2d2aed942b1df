/* The clocks. A deadline is a reading of clock_boot_ms(), which no step of the date can move. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <time.h>

/* Files are dated by a clock that moves only at a tick. */
#define FILE_TICK_MS 10
#define NS_PER_MS G_GINT64_CONSTANT(1000000)
#define NS_PER_SECOND G_GINT64_CONSTANT(1000000000)
#define SECOND_MS G_GINT64_CONSTANT(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

gint64 clock_read_ns(clockid_t clock);
gint64 clock_boot_ms(void);
gint64 clock_wall_ms(void);

/* The time left, as poll() takes it: 0 once the deadline has passed. */
int clock_left_ms(gint64 deadline_ms);
/* Sleeps for pause_ms or until the deadline. False if the deadline had already passed. */
bool clock_pause(gint64 pause_ms, gint64 deadline_ms);

/* "2026-01-31T12:00:00Z" */
char *clock_format(gint64 wall_ms);
