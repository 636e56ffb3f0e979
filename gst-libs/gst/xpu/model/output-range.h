/* What numbers an output has, for those who must turn it into pixels. */
#pragma once

#include "ir/bounds.h"
#include "model/network.h"
#include "model/preprocessing.h"

/* What the specialised graph's last nodes, such as a sigmoid or a clip, keep it within. */
XpuBounds xpu_output_range_of_graph(const XpuNetwork *network, guint output);

/* Where most of its values lie, and their median. All are 0 when none is finite. */
typedef struct {
  double low, middle, high;
} XpuSpread;

/* Runs @model once on the picture of probe.h, after the @steps, with zeros for its state. No statistic counts
 * it. */
gboolean xpu_output_range_of_weights(XpuModel *model, guint output, const XpuPreprocessing *steps,
                                     XpuSpread *spread, GError **error);
