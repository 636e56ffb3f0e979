#include "passes/chains.h"

#include "passes/passes.h"

enum {
  /* A subgroup's registers hold its rows of the operand, and its sums for the result. */
  MAX_OPERAND_CHANNELS = 160,
  MAX_RESULT_CHANNELS = 128,
  MAX_WINDOW_SIDE = 5,
  MAX_STRIDE = 2,
  REGISTERS_FOR_CHAINS = 128,
  /* Only rows are shared out when the chain ends in a GEMM, so it needs this many for each compute unit. */
  ROWS_FOR_EACH_UNIT = 64,
  /* One that ends in its depthwise layer saves a barrier, but expands the edges of its tiles again. */
  MOST_MIDDLE_FOR_EACH_UNIT = 24576,
  MOST_MIDDLE_UNDER_A_WIDE_WINDOW = 8192,
  MAX_NORMALISED_TERMS = 1024,
};

static gint64 count_terms(const XpuNode *layer)
{
  return layer->inputs[0]->shape.dims[xpu_node_channel_axis(layer)];
}

static gint64 count_columns(const XpuNode *layer)
{
  return layer->shape.dims[xpu_node_channel_axis(layer)];
}

/* Quantised layers must keep their exact sums. */
static gboolean multiplies_halves(const XpuPlan *plan, const XpuNode *node)
{
  return node && xpu_node_contracts(node) && node->inputs[1]->kind == XPU_NODE_CONSTANT &&
         plan->options.fp16 && !plan->ir->needs_exact_products &&
         !xpu_plan_value(plan, node->inputs[0])->bytes.fits;
}

/* Whether each row of its result comes from the same row of its operand, by one matrix. */
static gboolean is_pointwise(const XpuPlan *plan, const XpuNode *node)
{
  if (!multiplies_halves(plan, node) || xpu_node_is_depthwise(node))
    return FALSE;
  if (node->kind == XPU_NODE_MATMUL)
    return node->inputs[1]->shape.rank == 2;
  const XpuWindow *window = &node->window;
  gboolean is_same = window->groups == 1;
  for (int i = 0; i < 2; i++)
    is_same &= window->size[i] == 1 && window->stride[i] == 1 && !window->pad[i] &&
               node->shape.dims[2 + i] == node->inputs[0]->shape.dims[2 + i];
  return is_same;
}

static gboolean is_small_window(const XpuPlan *plan, const XpuNode *node)
{
  if (!multiplies_halves(plan, node) || !xpu_node_is_depthwise(node) ||
      count_columns(node) != count_terms(node))
    return FALSE;
  gboolean is_small = TRUE;
  for (int i = 0; i < 2; i++)
    is_small &= node->window.size[i] <= MAX_WINDOW_SIDE && node->window.stride[i] <= MAX_STRIDE &&
                node->window.dilation[i] == 1;
  return is_small;
}

/* The node that alone reads @operand, and does so as its first input. */
static const XpuNode *find_reader(const XpuUses *uses, const XpuNode *operand)
{
  const XpuNode *user = xpu_uses_sole_user(uses, operand);
  return user && user->inputs[0] == operand && !operand->is_port_part && !xpu_node_is_guard(operand) ? user
                                                                                                     : NULL;
}

static gboolean can_end_chain(const XpuPlan *plan, const XpuNode *layer, const XpuNode *before)
{
  return is_pointwise(plan, layer) && layer->kind == before->kind &&
         count_columns(layer) <= MAX_RESULT_CHANNELS &&
         xpu_shape_count(&layer->shape) / count_columns(layer) >=
             (gint64)ROWS_FOR_EACH_UNIT * xpu_limits_units(&plan->limits);
}

static gboolean is_worth_a_barrier(const XpuPlan *plan, const XpuNode *depthwise)
{
  const gint64 *size = depthwise->window.size;
  gint64 most = MAX(size[0], size[1]) > 3 ? MOST_MIDDLE_UNDER_A_WIDE_WINDOW : MOST_MIDDLE_FOR_EACH_UNIT;
  return xpu_shape_count(&depthwise->inputs[0]->shape) <= most * xpu_limits_units(&plan->limits);
}

XpuGroup xpu_group_chain(const XpuPlan *plan, const XpuUses *uses, const XpuNode *const *ends,
                         const XpuNode *first)
{
  const XpuLimits *limits = &plan->limits;
  XpuGroup chain = {1, {first}};
  if (!limits->matrix_layout.known || !xpu_limits_allow(limits, XPU_FAMILY_CHAIN) ||
      limits->registers < REGISTERS_FOR_CHAINS || !is_pointwise(plan, first) ||
      count_terms(first) > MAX_OPERAND_CHANNELS || count_columns(first) < 2 * count_terms(first))
    return (XpuGroup){0};
  const XpuNode *next = find_reader(uses, ends[first->id]);
  /* By itself, a depthwise layer would read such values as squares in fp32. */
  if (first->kind == XPU_NODE_CONV && is_small_window(plan, next) && ends[next->id] &&
      !xpu_node_widens_range(ends[first->id])) {
    chain.members[chain.count++] = next;
    next = find_reader(uses, ends[next->id]);
  }
  if (can_end_chain(plan, next, first) && ends[next->id]) {
    chain.members[chain.count++] = next;
    return chain;
  }
  return chain.count > 1 && is_worth_a_barrier(plan, chain.members[1]) ? chain : (XpuGroup){0};
}

const XpuNode *xpu_group_normalised_layer(const XpuPlan *plan, const XpuUses *uses,
                                          const XpuGroup *normalisation)
{
  const XpuNode *reduce = normalisation->members[0], *last = normalisation->members[normalisation->count - 1];
  const XpuNode *layer = find_reader(uses, last);
  if (!xpu_limits_has_register_tiles(&plan->limits) || !is_pointwise(plan, layer) ||
      xpu_group_count(normalisation, XPU_NODE_REDUCE) > XPU_MAX_TOTALS ||
      count_terms(layer) > MAX_NORMALISED_TERMS)
    return NULL;
  gboolean has_same_rows = xpu_shape_equal(&last->shape, &reduce->inputs[0]->shape) &&
                           reduce->reduced_axes == 1U << xpu_node_channel_axis(layer);
  return has_same_rows ? layer : NULL;
}
