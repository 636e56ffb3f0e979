/* The tiles of a GEMM that a tuner should time. */
#pragma once

#include "codegen/codegen.h"
#include "runtime/device.h"

/* Of XpuTile: at most @count. The first is the one that the layer has untuned, which is compiled to find out
 * whether it fits the registers. The driver may still refuse any of the others. */
GArray *xpu_candidates_list(XpuDevice *device, const XpuPlan *plan, const XpuStep *step, guint count,
                            GError **error);
