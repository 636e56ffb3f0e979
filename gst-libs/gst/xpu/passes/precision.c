/* Which values may be rounded to fp16.
 *
 * Only one whose every use ends in a convolution or product, which rounds it anyway. So whatever follows the
 * last of those, such as box decoding, stays in fp32. So does all that leads to a step that can magnify an
 * error: a softmax, a search, a jump, a division, or a normalisation. The last is known by its form and not
 * by its operators: a map in which a statistic meets a value that is not one. */
#include "passes/bytes.h"
#include "passes/passes.h"

#include <float.h>
#include <math.h>

/* A statistic is the result of a reduction or of a pool over the whole picture, or is made only of such
 * results and constants. */
static gboolean is_statistic(const XpuNode *node, const gboolean *statistics)
{
  if (node->kind == XPU_NODE_REDUCE || node->kind == XPU_NODE_POOL)
    return node->kind == XPU_NODE_REDUCE || xpu_shape_product(&node->shape, 2, 4) == 1;
  gboolean result = !node->is_constant && (node->kind == XPU_NODE_MAP || xpu_node_moves(node));
  for (guint i = 0; i < node->n_inputs; i++)
    result &= node->inputs[i]->is_constant || statistics[node->inputs[i]->id];
  return result;
}

static gboolean normalises(const XpuNode *map, const gboolean *statistics)
{
  gboolean reads_one = FALSE;
  for (guint i = 0; i < map->n_inputs; i++)
    reads_one |= statistics[map->inputs[i]->id];
  return reads_one && !statistics[map->id];
}

static gboolean divides_by_variable(const XpuNode *node)
{
  return node->kind == XPU_NODE_MAP && node->op == XPU_OP_DIV && !node->inputs[1]->is_constant;
}

/* Whether a node is constant, and all its elements are at least @least and at most @most in size. One that is
 * far from the others is that of a channel which training has switched off. */
static gboolean has_only_sizes(const XpuNode *node, float least, float most)
{
  while (node->kind == XPU_NODE_VIEW)
    node = node->inputs[0];
  gboolean fits = node->kind == XPU_NODE_CONSTANT && xpu_type_is_float(node->type);
  for (gint64 at = 0; fits && at < node->value->count; at++)
    fits = fabsf(node->value->floats[at]) >= least && fabsf(node->value->floats[at]) <= most;
  return fits;
}

static gboolean scales_by(const XpuNode *map, float least, float most)
{
  if (map->op == XPU_OP_DIV)
    return has_only_sizes(map->inputs[1], 1 / most, 1 / least);
  return map->op == XPU_OP_MUL &&
         (has_only_sizes(map->inputs[0], least, most) || has_only_sizes(map->inputs[1], least, most));
}

/* A huge factor is meant for tiny values, which fp16 would round to a few bits or to 0. */
static gboolean amplifies(const XpuNode *map)
{
  return scales_by(map, 0x1p12F, INFINITY);
}

/* Those of a quantised layer, which are huge until they are scaled. */
static gboolean sums_bytes(const XpuNode *node, const XpuByteRange *ranges)
{
  return xpu_node_contracts(node) && ranges[node->inputs[0]->id].fits;
}

/* Whether a tiny factor has made it, and nothing since has made it larger. */
static gboolean is_tiny(const XpuNode *node, const gboolean *tiny, const XpuByteRange *ranges)
{
  if (node->is_constant || !node->n_inputs || sums_bytes(node->inputs[0], ranges))
    return FALSE;
  for (guint i = 1; node->kind == XPU_NODE_CONCAT && i < node->n_inputs; i++)
    if (tiny[node->inputs[i]->id])
      return TRUE;
  if (node->kind != XPU_NODE_MAP)
    return (xpu_node_moves(node) || node->kind == XPU_NODE_POOL) && tiny[node->inputs[0]->id];
  if (scales_by(node, FLT_MIN, 0x1p-17F))
    return TRUE;
  gboolean keeps_size = node->op == XPU_OP_ADD || node->op == XPU_OP_SUB || node->op == XPU_OP_MIN ||
                        node->op == XPU_OP_MAX || node->op == XPU_OP_ABS || node->op == XPU_OP_SELECT;
  gboolean reads_one = FALSE;
  for (guint i = node->op == XPU_OP_SELECT; i < node->n_inputs; i++)
    reads_one |= tiny[node->inputs[i]->id];
  for (guint i = node->op == XPU_OP_SELECT; reads_one && keeps_size && i < node->n_inputs; i++)
    keeps_size = tiny[node->inputs[i]->id] || has_only_sizes(node->inputs[i], 0, 0x1p-14F);
  return reads_one && (keeps_size || scales_by(node, 0, 1));
}

gboolean xpu_pass_would_underflow(const XpuIr *ir)
{
  g_autofree XpuByteRange *ranges = xpu_bytes_find(ir);
  g_autofree gboolean *tiny = g_new0(gboolean, ir->nodes->len + 1);
  for (guint i = 0; i < ir->nodes->len; i++) {
    const XpuNode *node = xpu_ir_node(ir, i);
    tiny[i] = is_tiny(node, tiny, ranges);
    for (guint j = 0; j < node->n_inputs; j++)
      if (xpu_node_contracts(node) && tiny[node->inputs[j]->id])
        return TRUE;
  }
  return FALSE;
}

static gboolean magnifies_errors(const XpuNode *node, const gboolean *statistics)
{
  static const gboolean touchy[XPU_N_OPS] = {
      [XPU_OP_REMAINDER] = TRUE, [XPU_OP_POW] = TRUE,   [XPU_OP_FLOOR] = TRUE, [XPU_OP_CEIL] = TRUE,
      [XPU_OP_ROUND] = TRUE,     [XPU_OP_SQRT] = TRUE,  [XPU_OP_LOG] = TRUE,   [XPU_OP_SIN] = TRUE,
      [XPU_OP_COS] = TRUE,       [XPU_OP_EQUAL] = TRUE, [XPU_OP_EXP] = TRUE,   [XPU_OP_TO_BYTE] = TRUE,
  };
  if (node->kind != XPU_NODE_MAP)
    return node->kind == XPU_NODE_SOFTMAX || xpu_node_searches(node);
  return touchy[node->op] || (node->op == XPU_OP_CAST && !xpu_type_is_float(node->type)) || amplifies(node) ||
         divides_by_variable(node) || normalises(node, statistics);
}

gboolean xpu_node_widens_range(const XpuNode *node)
{
  if (node->kind != XPU_NODE_MAP)
    return node->kind == XPU_NODE_REDUCE;
  return node->op == XPU_OP_EXP || node->op == XPU_OP_POW ||
         (node->op == XPU_OP_MUL && node->inputs[0] == node->inputs[1]) ||
         (divides_by_variable(node) && node->inputs[0]->is_constant);
}

gboolean *xpu_pass_precision(const XpuIr *ir)
{
  guint count = ir->nodes->len;
  gboolean *precise = g_new0(gboolean, count + 1);
  g_autofree XpuByteRange *ranges = xpu_bytes_find(ir);
  g_autofree gboolean *statistics = g_new0(gboolean, count + 1);
  for (guint i = 0; i < count; i++)
    statistics[i] = is_statistic(xpu_ir_node(ir, i), statistics);
  for (guint i = 0; i < ir->outputs->len; i++)
    precise[xpu_ir_output(ir, i)->node->id] = TRUE;
  for (guint i = count; i-- > 0;) {
    const XpuNode *node = xpu_ir_node(ir, i);
    gboolean passes_on = !xpu_node_contracts(node) && (precise[i] || magnifies_errors(node, statistics));
    for (guint j = 0; j < node->n_inputs; j++)
      precise[node->inputs[j]->id] |= passes_on;
    precise[i] |= xpu_node_widens_range(node) || sums_bytes(node, ranges) || node->is_unbounded;
  }
  return precise;
}
