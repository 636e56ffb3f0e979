#include "model/compile.h"

#include "base/error.h"
#include "base/log.h"
#include "base/switches.h"
#include "model/matrix-layout.h"
#include "model/model-stats.h"
#include "passes/passes.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

const char *xpu_precision_name(XpuPrecision precision)
{
  static const char *const NAMES[] = {
      [XPU_PRECISION_AUTO] = "auto", [XPU_PRECISION_FP16] = "fp16", [XPU_PRECISION_FP32] = "fp32"};
  return NAMES[precision];
}

gboolean xpu_precision_parse(const char *text, XpuPrecision *precision, GError **error)
{
  for (XpuPrecision i = XPU_PRECISION_AUTO; i <= XPU_PRECISION_FP32; i++)
    if (g_str_equal(text, xpu_precision_name(i))) {
      *precision = i;
      return TRUE;
    }
  return xpu_fail(error, XPU_ERROR_INVALID, "the precision is auto, fp16 or fp32, not \"%s\"", text);
}

gboolean xpu_precision_is_half(XpuPrecision precision, const XpuLimits *limits)
{
  /* On a CPU, converting costs more than the halved traffic saves. */
  return precision == XPU_PRECISION_AUTO ? limits->fp16_storage && !limits->is_cpu
                                         : precision == XPU_PRECISION_FP16;
}

XpuPlan *xpu_model_plan(XpuDevice *device, XpuIr *ir, const XpuModelOptions *options, GError **error)
{
  const XpuGpuInfo *info = xpu_device_info(device);
  XpuLimits own;
  if (!options->limits && !xpu_matrix_layout_limits(device, &own, error))
    return NULL;
  const XpuLimits *limits = options->limits ? options->limits : &own;
  if (options->precision == XPU_PRECISION_FP16 && !limits->fp16_storage) {
    xpu_fail(error, XPU_ERROR_UNSUPPORTED, "%s (%s) cannot store fp16. Use the precision auto or fp32.",
             info->name, info->description);
    return NULL;
  }
  XpuPlanOptions plan_options = {
      .fp16 = xpu_precision_is_half(options->precision, limits),
      .no_fusion = xpu_switched_off(XPU_SWITCH_FUSION),
      .guard_bytes = options->guard_bytes,
      .input_layouts = options->input_layouts,
  };
  return xpu_passes_run(ir, limits, &plan_options, error);
}

XpuModel *xpu_model_new(XpuDevice *device, XpuIr *ir, const XpuModelOptions *options, GError **error)
{
  g_autoptr(XpuPlan) plan = xpu_model_plan(device, ir, options, error);
  XpuModel *model = plan ? xpu_model_from_plan(device, plan, NULL, error) : NULL;
  if (!model)
    return NULL;
  model->asked_for_fp16 = xpu_precision_is_half(options->precision, &plan->limits);
  xpu_model_stats_from_plan(&model->stats, plan);
  GST_INFO(
      "compiled in %s: %u kernels in %u levels, %u on cooperative matrices and %u tuned; %u of %u pipelines "
      "were not in the disk cache; %" G_GINT64_FORMAT " bytes of weights and %" G_GINT64_FORMAT " of arena",
      model->fp16 ? "fp16" : "fp32", model->n_kernels, model->n_levels, model->stats.n_cooperative,
      model->stats.n_tuned, model->stats.n_cache_misses, model->stats.n_pipelines, model->weights->size,
      model->arena_bytes);
  return model;
}
