#include "ir/plan.h"

static void step_free(gpointer step)
{
  g_ptr_array_unref(((XpuStep *)step)->reads);
  g_free(step);
}

XpuPlan *xpu_plan_new(XpuIr *ir, const XpuLimits *limits, const XpuPlanOptions *options)
{
  XpuPlan *plan = g_new(XpuPlan, 1);
  *plan = (XpuPlan){
      .ir = ir,
      .limits = *limits,
      .options = *options,
      .values = g_new0(XpuValue, ir->nodes->len),
      .allocations = g_ptr_array_new_with_free_func(g_free),
      .steps = g_ptr_array_new_with_free_func(step_free),
  };
  return plan;
}

void xpu_plan_free(XpuPlan *plan)
{
  if (!plan)
    return;
  g_free(plan->values);
  g_ptr_array_unref(plan->allocations);
  g_ptr_array_unref(plan->steps);
  g_free(plan);
}

gboolean xpu_node_needs_loop(const XpuNode *node)
{
  if (node->kind == XPU_NODE_REDUCE || node->kind == XPU_NODE_SOFTMAX) {
    XpuShape reduced = xpu_node_reduced_shape(node);
    return xpu_shape_count(&reduced) > XPU_MAX_UNROLLED;
  }
  return xpu_node_contracts(node) || node->kind == XPU_NODE_POOL || xpu_node_searches(node);
}
