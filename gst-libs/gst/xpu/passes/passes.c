#include "passes/passes.h"

#include "base/headroom.h"
#include "base/numbers.h"
#include "ir/fold.h"
#include "passes/bytes.h"

static gboolean check_memory(const XpuIr *ir, GError **error)
{
  return xpu_headroom_check(4 * XPU_KIB * ir->nodes->len) ||
         xpu_fail(error, XPU_ERROR_UNSUPPORTED, "planning its %u operations " XPU_NEEDS_MEMORY,
                  ir->nodes->len);
}

/* Kernels count elements, which may be as small as a byte, in 32 bits. */
static gint64 binding_limit(const XpuLimits *limits)
{
  return MIN(limits->max_binding_bytes, G_MAXUINT32);
}

/* One that the step binds and the device cannot, or NULL. */
static const XpuAllocation *find_oversized(const XpuPlan *plan, const XpuStep *step)
{
  for (guint i = 0; i <= step->reads->len; i++) {
    const XpuAllocation *allocation = i < step->reads->len ? step->reads->pdata[i] : step->allocation;
    if (allocation->bytes > binding_limit(&plan->limits))
      return allocation;
  }
  return NULL;
}

static gboolean needs_splitting(const XpuPlan *plan)
{
  for (guint i = 0; i < plan->steps->len; i++) {
    const XpuStep *step = plan->steps->pdata[i];
    if (find_oversized(plan, step) || step->constant_bytes > binding_limit(&plan->limits))
      return TRUE;
  }
  return FALSE;
}

static gboolean check_sizes(const XpuPlan *plan, GError **error)
{
  for (guint i = 0; i < plan->steps->len; i++) {
    const XpuStep *step = plan->steps->pdata[i];
    const XpuAllocation *allocation = find_oversized(plan, step);
    const XpuNode *node = step->root;
    if (!allocation)
      continue;
    for (guint j = 0; j < plan->ir->nodes->len; j++) /* The last is the concat that holds the others. */
      node = plan->values[j].allocation == allocation ? xpu_ir_node(plan->ir, j) : node;
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                    "\"%s\" of shape %s needs %" G_GINT64_FORMAT
                    " MiB and cannot be split, but the device addresses at most %" G_GINT64_FORMAT
                    " MiB in one buffer. Use a smaller input or batch.",
                    node->name, xpu_shape_text(&node->shape).text, xpu_div_up(allocation->bytes, XPU_MIB),
                    binding_limit(&plan->limits) / XPU_MIB);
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

static gboolean tidy(XpuIr *ir)
{
  if (ir->error)
    return FALSE;
  xpu_ir_sort(ir);
  return xpu_pass_simplify(ir);
}

static gboolean rewrite(XpuIr *ir, const XpuLimits *limits, const XpuPlanOptions *options)
{
  if (xpu_limits_bytes(limits, options->fp16) != XPU_FAMILY_PLAIN && !xpu_pass_keep_bytes(ir))
    return FALSE;
  if (!xpu_pass_simplify(ir))
    return FALSE;
  if (options->no_fusion)
    return TRUE;
  if (xpu_pass_trim(ir) && !tidy(ir))
    return FALSE;
  if (xpu_pass_sink_transposes(ir) && !tidy(ir))
    return FALSE;
  if (limits->is_cpu)
    return TRUE;
  if (xpu_pass_join_shortcuts(ir, limits) && !tidy(ir))
    return FALSE;
  return !xpu_pass_join_siblings(ir, limits) || tidy(ir);
}

/* After a pass that changed the graph. */
static gboolean check_graph(const XpuIr *ir, gboolean went_well, GError **error)
{
  g_autoptr(GError) fault = NULL;
  if (!went_well)
    return xpu_fail(error, ir->error->code, "node \"%s\" %s", ir->scope, ir->error->message);
  xpu_ir_verify(ir, &fault);
  g_assert_no_error(fault);
  return check_memory(ir, error);
}

static void note_bytes(XpuPlan *plan)
{
  g_autofree XpuByteRange *ranges = xpu_bytes_find(plan->ir);
  gboolean has_kernels = xpu_limits_bytes(&plan->limits, plan->options.fp16) != XPU_FAMILY_PLAIN;
  for (guint i = 0; i < plan->ir->nodes->len; i++) {
    const XpuNode *node = xpu_ir_node(plan->ir, i);
    plan->values[i].bytes = ranges[i];
    plan->values[i].multiplies_bytes = has_kernels && xpu_node_contracts(node) &&
                                       !xpu_node_is_depthwise(node) && ranges[node->inputs[0]->id].fits &&
                                       xpu_node_has_byte_weights(node, &plan->values[i].has_wide_weights);
  }
}

static XpuPlan *plan_steps(XpuIr *ir, const XpuLimits *limits, const XpuPlanOptions *options)
{
  XpuPlan *plan = xpu_plan_new(ir, limits, options);
  /* A kernel must not fuse through a part of an input or output, or it would bind the whole. */
  for (guint i = 0; i < ir->nodes->len; i++)
    plan->values[i].stored = xpu_ir_node(ir, i)->is_port_part && !xpu_ir_node(ir, i)->is_constant;
  note_bytes(plan);
  xpu_pass_fuse(plan);
  for (guint i = 0; i < ir->nodes->len; i++)
    plan->values[i].in_place |=
        xpu_ir_node(ir, i)->is_port_part && xpu_ir_node(ir, i)->kind == XPU_NODE_CONCAT;
  xpu_pass_layout(plan);
  xpu_pass_bound_halves(plan);
  xpu_pass_schedule(plan);
  return plan;
}

/* Which tensors are stored, and how, is known only from a plan. So a graph that fits is never touched. */
static XpuPlan *plan_in_pieces(const XpuPlan *whole, GError **error)
{
  XpuIr *ir = whole->ir;
  g_autofree XpuLayout *layouts = g_new0(XpuLayout, ir->inputs->len + 1);
  for (guint i = 0; i < ir->inputs->len; i++)
    layouts[i] = xpu_plan_value(whole, ir->inputs->pdata[i])->layout;
  if (!check_graph(ir, xpu_pass_split(ir, binding_limit(&whole->limits), layouts), error))
    return NULL;
  XpuPlanOptions options = whole->options;
  options.input_layouts = layouts;
  XpuPlan *plan = plan_steps(ir, &whole->limits, &options);
  plan->options = whole->options;
  return plan;
}

XpuPlan *xpu_passes_run(XpuIr *ir, const XpuLimits *limits, const XpuPlanOptions *options, GError **error)
{
  if (!check_memory(ir, error) ||
      !check_graph(ir, rewrite(ir, limits, options) && xpu_pass_guard_integers(ir), error))
    return NULL;
  XpuPlanOptions chosen = *options;
  chosen.fp16 = options->fp16 && !xpu_pass_would_underflow(ir);
  g_autoptr(XpuPlan) plan = plan_steps(ir, limits, &chosen);
  if (!ir->stays_whole && needs_splitting(plan)) {
    g_autoptr(XpuPlan) whole = plan;
    plan = plan_in_pieces(whole, error);
  }
  if (!plan || !check_sizes(plan, error) || !check_copies(plan, error))
    return NULL;
  xpu_pass_widen(plan);
  xpu_pass_allocate(plan);
  return g_steal_pointer(&plan);
}
