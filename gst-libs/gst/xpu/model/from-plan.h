/* The second half of compiling: generates a plan's kernels, has the driver compile them, and uploads their
 * weights. The stats of such a model leave out what only the statistics need. */
#pragma once

#include "codegen/codegen.h"
#include "runtime/model.h"

/* @tiles has one for each step, which counts where the step is a GEMM, and is used even if it spills. With
 * NULL, a GEMM gets its winner from the tuning cache, or else the cheapest tile that fits. */
XpuModel *xpu_model_from_plan(XpuDevice *device, const XpuPlan *plan, const XpuTile *tiles, GError **error);

/* A bit for each XpuFamily. */
typedef struct {
  guint chosen;  /* for any kernel, whether or not that was compiled */
  guint refused; /* of the kernels for which the driver took no tile */
} XpuFamilyUse;

typedef void XpuMeanwhile(XpuDevice *device, const XpuPlan *plan, guint chosen_families);

/* The same. It fills in @use also when it fails. @meanwhile, unless it is NULL, runs on one of the threads
 * while the others compile the first choice of kernels. */
XpuModel *xpu_model_from_plan_with_use(XpuDevice *device, const XpuPlan *plan, const XpuTile *tiles,
                                       XpuMeanwhile *meanwhile, XpuFamilyUse *use, GError **error);
/* One GEMM with no inputs or outputs. Its result and each allocation that it reads lie apart in its arena. */
XpuModel *xpu_model_from_step(XpuDevice *device, const XpuPlan *plan, const XpuStep *step,
                              const XpuTile *tile, GError **error);
