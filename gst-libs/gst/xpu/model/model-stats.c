#include "model/model-stats.h"

#include "passes/passes.h"

/* The constants, other than single numbers, that what is computed at run time reads. */
static void count_parameters(XpuModelStats *stats, const XpuIr *ir)
{
  g_autofree gboolean *counted = g_new0(gboolean, ir->nodes->len + 1);
  stats->parameter_tensors = ir->joined_constants;
  for (guint i = 0; i < ir->nodes->len; i++) {
    const XpuNode *node = xpu_ir_node(ir, i);
    for (guint j = 0; !node->is_constant && j < node->n_inputs; j++) {
      const XpuNode *input = node->inputs[j];
      if (!input->is_constant || counted[input->id])
        continue;
      counted[input->id] = TRUE;
      while (input->kind == XPU_NODE_VIEW) /* A broadcast has no more elements than its source. */
        input = input->inputs[0];
      gint64 elements = xpu_shape_count(&input->shape);
      stats->parameter_tensors += elements > 1;
      stats->parameter_elements += elements > 1 ? elements : 0;
    }
  }
}

static gint64 most_live_bytes(const XpuPlan *plan)
{
  g_autofree gint64 *changes = g_new0(gint64, plan->n_levels + 1);
  for (guint i = 0; i < plan->allocations->len; i++) {
    const XpuAllocation *allocation = plan->allocations->pdata[i];
    if (allocation->kind == XPU_ALLOCATION_ARENA && allocation->first_level <= allocation->last_level) {
      changes[allocation->first_level] += allocation->bytes;
      changes[allocation->last_level + 1] -= allocation->bytes;
    }
  }
  gint64 most = 0, live = 0;
  for (int level = 0; level < plan->n_levels; level++) {
    live += changes[level];
    most = MAX(most, live);
  }
  return most;
}

static gint64 tensor_traffic(const XpuPlan *plan)
{
  gint64 bytes = 0;
  for (guint i = 0; i < plan->steps->len; i++) {
    const XpuStep *step = plan->steps->pdata[i];
    bytes += step->read_bytes + xpu_layout_content_bytes(&step->layout);
  }
  return bytes;
}

void xpu_model_stats_from_plan(XpuModelStats *stats, const XpuPlan *plan)
{
  count_parameters(stats, plan->ir);
  stats->most_live_bytes = most_live_bytes(plan);
  gint64 traffic = tensor_traffic(plan), dispatches = plan->steps->len;
  XpuPlanOptions options = plan->options;
  options.no_fusion = TRUE;
  /* The graph may be planned again, so it must not be split for a plan that never runs. */
  gboolean stayed_whole = plan->ir->stays_whole;
  plan->ir->stays_whole = TRUE;
  g_autoptr(XpuPlan) unfused = xpu_passes_run(plan->ir, &plan->limits, &options, NULL);
  plan->ir->stays_whole = stayed_whole;
  stats->knows_savings = unfused != NULL;
  if (unfused) {
    stats->dispatches_saved = MAX(unfused->steps->len - dispatches, 0);
    stats->bytes_saved = MAX(tensor_traffic(unfused) - traffic, 0);
  }
}
