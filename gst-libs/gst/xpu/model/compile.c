#include "model/compile.h"

#include "base/error.h"
#include "base/log.h"
#include "base/switches.h"
#include "model/family-check.h"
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

static XpuPlan *make_plan(XpuDevice *device, XpuIr *ir, const XpuModelOptions *options,
                          guint avoided_families, GError **error)
{
  const XpuGpuInfo *info = xpu_device_info(device);
  XpuLimits limits;
  if (options->limits)
    limits = *options->limits;
  else if (!xpu_matrix_layout_limits(device, &limits, error))
    return NULL;
  limits.avoided_families |= avoided_families;
  if (options->precision == XPU_PRECISION_FP16 && !limits.fp16_storage) {
    xpu_fail(error, XPU_ERROR_UNSUPPORTED, "%s (%s) cannot store fp16. Use the precision auto or fp32.",
             info->name, info->description);
    return NULL;
  }
  XpuPlanOptions plan_options = {
      .fp16 = xpu_precision_is_half(options->precision, &limits),
      .no_fusion = xpu_switched_off(XPU_SWITCH_FUSION),
      .guard_bytes = options->guard_bytes,
      .input_layouts = options->input_layouts,
  };
  return xpu_passes_run(ir, &limits, &plan_options, error);
}

static guint recall_faulty(const XpuDevice *device, const XpuModelOptions *options)
{
  gboolean fp16 = xpu_precision_is_half(options->precision, &xpu_device_info(device)->limits);
  return options->limits ? 0 : xpu_families_recall_faulty(device, fp16);
}

/* Those of every tile of every GEMM, and of attention and chains. */
static guint list_possible_families(const XpuPlan *plan)
{
  guint families = 0;
  for (guint i = 0; i < plan->steps->len; i++) {
    const XpuStep *step = plan->steps->pdata[i];
    XpuGemm gemm;
    if (xpu_gemm_of(plan, step, &gemm)) {
      g_autoptr(GArray) tiles = xpu_tiles_list(&gemm, &plan->limits);
      for (guint j = 0; j < tiles->len; j++)
        families |= 1U << xpu_tile_family(&g_array_index(tiles, XpuTile, j));
    } else if (step->kind == XPU_STEP_ATTENTION) {
      families |= 1U << xpu_limits_attention(&plan->limits);
    } else if (step->kind == XPU_STEP_CHAIN) {
      families |= 1U << XPU_FAMILY_CHAIN;
    }
  }
  return families;
}

XpuPlan *xpu_model_plan(XpuDevice *device, XpuIr *ir, const XpuModelOptions *options, GError **error)
{
  for (guint faulty = recall_faulty(device, options), found = 0;; faulty |= found) {
    g_autoptr(XpuPlan) plan = make_plan(device, ir, options, faulty, error);
    if (!plan || options->limits)
      return g_steal_pointer(&plan);
    if (!xpu_families_check(device, plan, list_possible_families(plan), &found, error))
      return NULL;
    if (!(found & ~faulty)) {
      xpu_families_warn(device, faulty);
      return g_steal_pointer(&plan);
    }
  }
}

/* The verdicts are kept, so the check that counts finds them. That one also reports any fault. */
static void check_early(XpuDevice *device, const XpuPlan *plan, guint families)
{
  guint faulty;
  xpu_families_check(device, plan, families, &faulty, NULL);
}

/* Which families a model uses is known only once its tiles are fitted, so the check comes last. In the rare
 * case that one fails, the model is planned again without it. */
static XpuModel *build_checked(XpuDevice *device, XpuIr *ir, const XpuModelOptions *options, XpuPlan **plan,
                               GError **error)
{
  guint faulty = recall_faulty(device, options), refused = 0;
  for (;;) {
    xpu_plan_free(*plan);
    if (!(*plan = make_plan(device, ir, options, faulty | refused, error)))
      return NULL;
    XpuFamilyUse use;
    guint found = 0, avoided = faulty | refused | 1U << XPU_FAMILY_PLAIN;
    g_autoptr(GError) fault = NULL;
    g_autoptr(XpuModel) model =
        xpu_model_from_plan_with_use(device, *plan, NULL, options->limits ? NULL : check_early, &use, &fault);
    gboolean may_be_a_family = model || use.refused || fault->code == XPU_ERROR_INVALID;
    if (!options->limits && may_be_a_family && !xpu_families_check(device, *plan, use.chosen, &found, error))
      return NULL;
    if (found & ~avoided) {
      faulty |= found;
    } else if (!options->limits && (use.refused & ~avoided)) {
      GST_WARNING("%s. This model does without that family of kernels.", fault->message);
      refused |= use.refused & ~avoided;
    } else if (model) {
      xpu_families_warn(device, faulty);
      return g_steal_pointer(&model);
    } else {
      g_propagate_error(error, g_steal_pointer(&fault));
      return NULL;
    }
  }
}

XpuModel *xpu_model_new(XpuDevice *device, XpuIr *ir, const XpuModelOptions *options, GError **error)
{
  g_autoptr(XpuPlan) plan = NULL;
  XpuModel *model = build_checked(device, ir, options, &plan, error);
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
