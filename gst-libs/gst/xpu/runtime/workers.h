/* Runs the graphs that have segments, for a queue, and under its lock. */
#pragma once

#include "runtime/graph.h"

typedef struct XpuWorkers XpuWorkers;

/* What the pointers lead to lasts until it is over. */
typedef struct {
  XpuGraph *graph;
  const XpuSubmission *submission;
  GError **error;      /* once this is set, by anyone, the segments that have not begun are skipped */
  gint64 *device_time; /* gets the sum of the segments', or -1 */
  char **notice;       /* see xpu_run_take_notice() */
  void (*is_over)(XpuRun *run); /* called with the lock held */
  XpuRun *run;

  /* For the workers: */
  guint next; /* the segment that runs, or comes next */
  gint64 time_so_far;
} XpuSegmentedRun;

XpuWorkers *xpu_workers_new(GMutex *lock);
/* Without the lock, when no run is left. */
void xpu_workers_free(XpuWorkers *workers);
/* No earlier run that conflicts with it is left, but those that the workers have. */
void xpu_workers_add(XpuWorkers *workers, const XpuSegmentedRun *run);
