/* Runs the graphs that have regions, for a queue, and under its lock. */
#pragma once

#include "runtime/graph.h"

typedef struct XpuRelay XpuRelay;

/* What the pointers lead to lasts until it is over. */
typedef struct {
  XpuGraph *graph;
  const XpuSubmission *submission;
  GError **error;               /* once this is set, by anyone, the regions that have not begun are skipped */
  gint64 *device_time;          /* gets the sum of the regions', or -1 */
  char **notice;                /* see xpu_run_take_notice() */
  void (*is_over)(XpuRun *run); /* called with the lock held */
  XpuRun *run;
} XpuRelayed;

XpuRelay *xpu_relay_new(XpuDevice *device, GMutex *lock);
/* Without the lock, when no run is left. */
void xpu_relay_free(XpuRelay *relay);
/* No earlier run that conflicts with it is left, but those that the relay has. */
void xpu_relay_add(XpuRelay *relay, const XpuRelayed *relayed);
