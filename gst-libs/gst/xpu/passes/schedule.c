#include "base/hazard.h"
#include "passes/passes.h"

static void find_reads(const XpuPlan *plan, XpuStep *step, const XpuNode *node, GHashTable *seen)
{
  const XpuValue *value = xpu_plan_value(plan, node);
  if (!g_hash_table_add(seen, (gpointer)node))
    return;
  if (value->stored && (node != step->root || step->copies)) {
    if (!g_ptr_array_find(step->reads, value->allocation, NULL))
      g_ptr_array_add(step->reads, value->allocation);
    step->read_bytes += xpu_layout_content_bytes(&value->layout);
    return;
  }
  if (node->kind == XPU_NODE_CONSTANT)
    step->constant_bytes += value->layout.bytes;
  for (guint i = 0; i < node->n_inputs; i++)
    find_reads(plan, step, node->inputs[i], seen);
  step->unrolled = value->unrolled ? node : step->unrolled;
  if (!xpu_node_needs_loop(node) || value->unrolled)
    return;
  g_assert(step->n_stages < XPU_MAX_STAGES);
  step->anchor = step->stages[step->n_stages++] = node;
}

static XpuStepKind kind_of(const XpuPlan *plan, const XpuStep *step)
{
  const XpuNode *anchor = step->anchor;
  if (!anchor)
    return XPU_STEP_MAP;
  if (xpu_plan_value(plan, anchor)->attends)
    return XPU_STEP_ATTENTION;
  if (xpu_node_searches(anchor))
    return XPU_STEP_SEARCH;
  if (step->n_stages > xpu_step_count_totals(step) + 1)
    return XPU_STEP_CHAIN;
  if (anchor->kind == XPU_NODE_POOL || xpu_node_is_depthwise(anchor))
    return XPU_STEP_WINDOW;
  return xpu_node_contracts(anchor) ? XPU_STEP_GEMM : XPU_STEP_ROW;
}

static void add_step(XpuPlan *plan, const XpuNode *root, gboolean copies, XpuAllocation *allocation,
                     const XpuLayout *layout)
{
  g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
  XpuStep *step = g_new(XpuStep, 1);
  *step = (XpuStep){.root = root,
                    .copies = copies,
                    .allocation = allocation,
                    .layout = *layout,
                    .reads = g_ptr_array_new()};
  find_reads(plan, step, root, seen);
  step->kind = kind_of(plan, step);
  g_ptr_array_add(plan->steps, step);
}

static void add_steps_for_pieces(XpuPlan *plan, const XpuNode *concat)
{
  const XpuValue *whole = xpu_plan_value(plan, concat);
  gint64 start = 0;
  for (guint i = 0; i < concat->n_inputs; i++) {
    const XpuNode *piece = concat->inputs[i];
    const XpuValue *value = xpu_plan_value(plan, piece);
    XpuLayout slice = xpu_layout_slice(&whole->layout, concat->axis, start, piece->shape.dims[concat->axis]);
    if (value->allocation != whole->allocation || value->layout.offset != slice.offset) {
      gboolean narrows = concat->is_port_part && whole->allocation->kind == XPU_ALLOCATION_OUTPUT;
      XpuAllocation *allocation =
          narrows ? xpu_plan_narrow(plan, whole->allocation, &slice) : whole->allocation;
      add_step(plan, piece, value->stored, allocation, &slice);
    }
    start += piece->shape.dims[concat->axis];
  }
}

static void keep_alive(XpuAllocation *allocation, int level)
{
  allocation->first_level = MIN(allocation->first_level, level);
  allocation->last_level = MAX(allocation->last_level, level);
}

/* The pieces of a concat interleave in memory, yet their writers never touch the same element. */
static void assign_levels(XpuPlan *plan)
{
  g_autoptr(XpuHazards) hazards = xpu_hazards_new();
  for (guint i = 0; i < plan->steps->len; i++) {
    XpuStep *step = plan->steps->pdata[i];
    XpuAccess accesses[XPU_MAX_BINDINGS] = {{step->allocation, 0, 1, TRUE, .interleaves = TRUE}};
    for (guint j = 0; j < step->reads->len; j++)
      accesses[1 + j] = (XpuAccess){step->reads->pdata[j], 0, 1, FALSE};
    step->level = xpu_hazards_add(hazards, accesses, 1 + step->reads->len, 0);
    plan->n_levels = MAX(plan->n_levels, step->level + 1);
    keep_alive(step->allocation, step->level);
    for (guint j = 0; j < step->reads->len; j++)
      keep_alive(step->reads->pdata[j], step->level);
  }
}

static int by_level(gconstpointer a, gconstpointer b)
{
  return (*(XpuStep *const *)a)->level - (*(XpuStep *const *)b)->level;
}

void xpu_pass_schedule(XpuPlan *plan)
{
  for (guint i = 0; i < plan->ir->nodes->len; i++) {
    const XpuNode *node = xpu_ir_node(plan->ir, i);
    const XpuValue *value = &plan->values[i];
    if (value->in_place)
      add_steps_for_pieces(plan, node);
    else if (value->stored && value->allocation->kind != XPU_ALLOCATION_INPUT && !node->is_constant)
      add_step(plan, node, FALSE, value->allocation, &value->layout);
  }
  assign_levels(plan);
  g_ptr_array_sort(plan->steps, by_level);
}
