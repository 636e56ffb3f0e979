/* The metadata in Ultralytics' exports, whose values are Python's literals. */
#pragma once

#include "model/network.h"

/* "detect", "pose" and so on, or NULL for a model of someone else's. */
const char *xpu_ultralytics_task(const XpuNetwork *network);
gboolean xpu_ultralytics_is_detr(const XpuNetwork *network);
/* Of GQuark, and empty when the model names no classes. */
GArray *xpu_ultralytics_labels(const XpuNetwork *network, GError **error);
