#include "passes/passes.h"

#include "base/headroom.h"
#include "ir/fold.h"

static gboolean check_memory(const XpuIr *ir, GError **error)
{
  return xpu_headroom_check(4 * XPU_KIB * ir->nodes->len) ||
         xpu_fail(error, XPU_ERROR_UNSUPPORTED, "planning its %u operations " XPU_NEEDS_MEMORY,
                  ir->nodes->len);
}

static gboolean check_sizes(const XpuPlan *plan, GError **error)
{
  for (guint i = 0; i < plan->ir->nodes->len; i++) {
    const XpuNode *node = xpu_ir_node(plan->ir, i);
    const XpuAllocation *allocation = plan->values[i].allocation;
    /* Kernels count elements, which may be as small as two bytes, in 32 bits. */
    gint64 limit = MIN(plan->limits.max_binding_bytes, G_MAXUINT32);
    if (allocation && allocation->bytes > limit)
      return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                      "\"%s\" of shape %s needs %" G_GINT64_FORMAT
                      " MiB, but the device addresses at most %" G_GINT64_FORMAT
                      " MiB in one buffer. Use a smaller input or batch.",
                      node->name, xpu_shape_text(&node->shape).text, allocation->bytes >> 20, limit >> 20);
  }
  return TRUE;
}

/* Each kernel gets its own copy of the constants that it reads. */
static gboolean check_copies(const XpuPlan *plan, GError **error)
{
  gint64 left = xpu_fold_most_bytes(plan->ir);
  for (guint i = 0; i < plan->steps->len; i++) {
    const XpuStep *step = plan->steps->pdata[i];
    left -= step->constant_bytes;
    if (left < 0)
      return xpu_fail(
          error, XPU_ERROR_UNSUPPORTED,
          "node \"%s\" takes the kernels' copies of the weights beyond the limit of %" G_GINT64_FORMAT " MiB",
          step->root->name, xpu_fold_most_bytes(plan->ir) / XPU_MIB);
  }
  return TRUE;
}

static gboolean rewrite(XpuIr *ir, const XpuLimits *limits, const XpuPlanOptions *options)
{
  if (!xpu_pass_simplify(ir))
    return FALSE;
  if (options->no_fusion || limits->is_cpu || !xpu_pass_join_siblings(ir, limits))
    return TRUE;
  xpu_ir_sort(ir);
  return !ir->error && xpu_pass_simplify(ir);
}

XpuPlan *xpu_passes_run(XpuIr *ir, const XpuLimits *limits, const XpuPlanOptions *options, GError **error)
{
  g_autoptr(GError) fault = NULL;
  if (!check_memory(ir, error))
    return NULL;
  if (!rewrite(ir, limits, options) || !xpu_pass_guard_integers(ir)) {
    xpu_fail(error, ir->error->code, "node \"%s\" %s", ir->scope, ir->error->message);
    return NULL;
  }
  xpu_ir_verify(ir, &fault);
  g_assert_no_error(fault);
  if (!check_memory(ir, error))
    return NULL;

  XpuPlanOptions chosen = *options;
  chosen.fp16 = options->fp16 && !xpu_pass_would_underflow(ir);
  g_autoptr(XpuPlan) plan = xpu_plan_new(ir, limits, &chosen);
  xpu_pass_fuse(plan);
  xpu_pass_layout(plan);
  if (!check_sizes(plan, error))
    return NULL;
  xpu_pass_bound_halves(plan);
  xpu_pass_schedule(plan);
  if (!check_copies(plan, error))
    return NULL;
  xpu_pass_allocate(plan);
  return g_steal_pointer(&plan);
}
