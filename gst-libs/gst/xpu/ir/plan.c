#include "ir/plan.h"

#include "base/numbers.h"

static void step_free(gpointer data)
{
  XpuStep *step = data;
  if (step->widened)
    xpu_tensor_unref(step->widened->weights.value);
  g_free(step->widened);
  g_ptr_array_unref(step->reads);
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

XpuAllocation *xpu_plan_narrow(XpuPlan *plan, const XpuAllocation *whole, XpuLayout *layout)
{
  enum { VECTOR_BYTES = 32 };
  gint64 element = xpu_store_bytes(layout->store), end = layout->offset + layout->inner_room;
  for (int i = 0; i < layout->shape.rank; i++)
    end += i == layout->inner_axis ? 0 : (layout->shape.dims[i] - 1) * layout->strides[i];
  gint64 alignment = MAX(plan->limits.binding_alignment, VECTOR_BYTES);
  gint64 start = layout->offset * element / alignment * alignment;
  layout->offset -= start / element;
  layout->bytes = MIN(xpu_round_up(end * element, VECTOR_BYTES), whole->bytes) - start;
  XpuAllocation *part = g_new(XpuAllocation, 1);
  *part = (XpuAllocation){whole->kind, whole->index, start, layout->bytes, .first_level = G_MAXINT};
  g_ptr_array_add(plan->allocations, part);
  return part;
}

gboolean xpu_node_needs_loop(const XpuNode *node)
{
  if (node->kind == XPU_NODE_REDUCE || node->kind == XPU_NODE_SOFTMAX) {
    XpuShape reduced = xpu_node_reduced_shape(node);
    return xpu_shape_count(&reduced) > XPU_MAX_UNROLLED;
  }
  return xpu_node_contracts(node) || node->kind == XPU_NODE_POOL || xpu_node_searches(node);
}
