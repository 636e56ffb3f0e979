/* The latency that an element reports: 1.5 times the longest that a frame has taken in the last few seconds.
 * Each change moves every sink's schedule, so it falls only when it would fall by half. Times are in
 * nanoseconds. */
#pragma once

#include <glib.h>

/* It starts as zeros. */
typedef struct {
  gint64 reported;
  gint64 longest, window_start;
} XpuLatency;

/* Returns whether the reported latency has changed. */
gboolean xpu_latency_note(XpuLatency *latency, gint64 now, gint64 taken);
