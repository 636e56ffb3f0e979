/* Compares two compilations of one plan, kernel by kernel. */
#pragma once

#include "model/from-plan.h"

/* Whether a @difference is no more than another order of summing explains. */
static inline gboolean xpu_crosscheck_tolerates(double difference, gboolean fp16)
{
  return difference <= (fp16 ? 4e-3 : 1e-4);
}

/* For each step that it @compares, the xpu_tensor_difference() of @rival's result from @model's. Both get the
 * same operands, so neither rounding nor a fault carries over to the next step. The others get 0. */
double *xpu_crosscheck(const XpuPlan *plan, const gboolean *compares, XpuModel *model, const XpuModel *rival,
                       GError **error);
/* The same for one step, whose two launches have the same operands and result. That is left as @launch's. */
gboolean xpu_crosscheck_step(const XpuStep *step, const XpuLaunch *launch, const XpuLaunch *rival,
                             double *difference, GError **error);
