/* Timing models. It occupies the device and a core while it lasts. */
#pragma once

#include "model/workspace.h"

typedef struct {
  double median_ms, min_ms, p90_ms;
  guint runs;
} XpuTiming;

/* Host time of a submit-and-wait on random inputs that are on the device already, after a warm-up. */
gboolean xpu_measure_model(XpuModel *model, XpuTiming *timing, GError **error);
/* The median device time of each kernel, when each runs alone and in its turn. A caller that keeps the device
 * busy with models of one plan can lend a @warm workspace with inputs in it, which saves most of the warm-up.
 */
double *xpu_measure_kernels(XpuModel *model, const XpuWorkspace *warm, GError **error);
/* The device time of one run of a @model that has one kernel. It occupies no core, and other runtimes may be
 * using the device. */
gboolean xpu_measure_once(XpuModel *model, const XpuWorkspace *workspace, gint64 *nanoseconds,
                          GError **error);
