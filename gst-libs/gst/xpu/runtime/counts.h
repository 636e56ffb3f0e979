/* The counts of one stream's zones and lines, for the statistics. Reference-counted and thread-safe. */
#pragma once

#include "runtime/runtime.h"

typedef struct {
  GRefString *name;
  gboolean is_line;
  guint64 values[2]; /* a zone's objects; or a line's crossings to the left and to the right */
} XpuCount;

typedef struct {
  XpuMember member;
  XpuRuntime *runtime;
  GArray *rows; /* under the runtime's lock */
} XpuCounts;

XpuCounts *xpu_counts_new(XpuRuntime *runtime, const char *stream);
void xpu_counts_unref(XpuCounts *counts);
/* For its owner: takes it off the list at once, so that its name is free, and drops the reference. */
void xpu_counts_close(XpuCounts *counts);

/* An empty array of XpuCount, which owns their names. */
GArray *xpu_count_rows_new(void);
/* Takes such @rows, which are not changed again. */
void xpu_counts_set(XpuCounts *counts, GArray *rows);
/* Gives a reference. */
GArray *xpu_counts_get(XpuCounts *counts);
