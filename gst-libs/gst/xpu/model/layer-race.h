/* Times tiles of one GEMM apart from its model, on noise, in turns that leave the device to others between.
 */
#pragma once

#include "model/from-plan.h"

/* Called after each piece of work, with how long that had the device. To fail is to end the race. */
typedef gboolean XpuPause(gint64 device_ns, gpointer data, GError **error);

typedef struct {
  XpuDevice *device;
  const XpuPlan *plan;
  const XpuStep *step;
  const GArray *tiles; /* as xpu_candidates_list() gives them */
  XpuPause *pause;
  gpointer data;
} XpuLayerRace;

/* The *@winner is the index of the fastest tile that clearly beats the first and gives its result, or else 0.
 */
gboolean xpu_layer_race(const XpuLayerRace *race, guint *winner, GError **error);
