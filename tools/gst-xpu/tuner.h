/* Finds the fastest tile for each convolution and product of a plan, and keeps it for later loads. */
#pragma once

#include "model/compile.h"

typedef struct {
  guint n_candidates; /* for each layer, with the one that it has untuned */
  void (*progress)(guint done, guint total);
} XpuTunerOptions;

/* It stands for all the steps that have the same kernel, and its times are of them together. */
typedef struct {
  const XpuNode *node; /* of the first */
  guint n_steps;
  XpuTile usual, fastest;
  double usual_ms, fastest_ms;
  gboolean is_changed;  /* to the fastest */
  gboolean is_rejected; /* since the fastest gave another result */
} XpuTunedLayer;

typedef struct {
  GArray *layers;              /* XpuTunedLayer */
  double untuned_ms, tuned_ms; /* of the whole model, as xpu_measure_model() gives them */
} XpuTuning;

/* On success the caller frees @tuning's layers. */
gboolean xpu_tune(XpuDevice *device, const XpuPlan *plan, const XpuTunerOptions *options, XpuTuning *tuning,
                  GError **error);
