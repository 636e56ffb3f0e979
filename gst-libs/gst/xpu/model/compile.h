/* From a graph of the compiler to a model that the runtime can run. */
#pragma once

#include "model/from-plan.h"

typedef enum { XPU_PRECISION_AUTO, XPU_PRECISION_FP16, XPU_PRECISION_FP32 } XpuPrecision;

/* The zero value is the default. */
typedef struct {
  XpuPrecision precision;
  const XpuLayout *input_layouts; /* see XpuPlanOptions */
  /* For tests: */
  const XpuLimits *limits; /* lower than the device's; no family of kernels is then checked */
  gint64 guard_bytes;      /* see XpuPlanOptions */
} XpuModelOptions;

/* From "auto", "fp16" or "fp32". */
gboolean xpu_precision_parse(const char *text, XpuPrecision *precision, GError **error);
const char *xpu_precision_name(XpuPrecision precision);
/* Whether @precision comes to fp16 on a device. */
gboolean xpu_precision_is_half(XpuPrecision precision, const XpuLimits *limits);

/* Rewrites @ir, and keeps nothing of it. It uses no family of kernels that fails its check: see
 * family-check.h. */
XpuModel *xpu_model_new(XpuDevice *device, XpuIr *ir, const XpuModelOptions *options, GError **error);
/* Its first half, for compiling one plan in several ways. It checks the family of every tile. */
XpuPlan *xpu_model_plan(XpuDevice *device, XpuIr *ir, const XpuModelOptions *options, GError **error);
