#include "passes/bytes.h"

#include <math.h>

/* A term is a product of two differences of bytes, and the sum must fit in 32 bits. */
enum { MOST_TERMS = G_MAXINT32 / (G_MAXUINT8 * G_MAXUINT8) };

gboolean xpu_node_number(XpuNode *node, double *number)
{
  if (!node->is_constant)
    return FALSE;
  while ((node->kind == XPU_NODE_VIEW || node->kind == XPU_NODE_RESHAPE) &&
         !(node->value && node->value->count == 1))
    node = node->inputs[0];
  if (!node->value || node->value->count != 1)
    return FALSE;
  *number = xpu_tensor_get(node->value, 0);
  return TRUE;
}

gboolean xpu_node_picks_largest(const XpuNode *node)
{
  const XpuWindow *window = &node->window;
  gboolean picks = node->kind == XPU_NODE_POOL && node->op == XPU_OP_MAX;
  for (int i = 0; picks && i < 2; i++)
    picks = window->dilation[i] == 1 && window->pad[i] < window->size[i] &&
            (node->shape.dims[2 + i] - 1) * window->stride[i] - window->pad[i] <
                node->inputs[0]->shape.dims[2 + i];
  return picks;
}

static gboolean is_byte(double number)
{
  return number >= G_MININT8 && number <= G_MAXINT8 && number == floor(number);
}

gboolean xpu_node_has_byte_weights(const XpuNode *node, gboolean *is_wide)
{
  const XpuNode *weights = node->inputs[1];
  if (weights->kind != XPU_NODE_CONSTANT || (node->kind == XPU_NODE_MATMUL && weights->shape.rank != 2))
    return FALSE;
  XpuColumns columns = xpu_node_columns(node);
  for (gint64 i = 0; i < columns.count; i++) {
    float least = INFINITY, most = -INFINITY;
    for (gint64 j = 0; j < columns.terms; j++) {
      float weight = weights->value->floats[i * columns.stride + j * columns.term_stride];
      if (!(fabsf(weight) <= G_MAXUINT8) || weight != (float)(int)weight)
        return FALSE;
      least = MIN(least, weight);
      most = MAX(most, weight);
    }
    if (most - least > G_MAXUINT8)
      return FALSE;
    *is_wide |= !is_byte(least) || !is_byte(most);
  }
  return columns.terms <= MOST_TERMS;
}

static XpuByteRange range_of_concat(const XpuNode *concat, const XpuByteRange *ranges)
{
  XpuByteRange range = {0};
  for (guint i = 0; i < concat->n_inputs; i++)
    range = concat->inputs[i]->is_constant ? range : ranges[concat->inputs[i]->id];
  for (guint i = 0; range.fits && i < concat->n_inputs; i++) {
    XpuNode *piece = concat->inputs[i];
    double number;
    range.fits = piece->is_constant
                     ? xpu_node_number(piece, &number) && is_byte(number + range.zero_point)
                     : ranges[piece->id].fits && ranges[piece->id].zero_point == range.zero_point;
  }
  return range;
}

static XpuByteRange range_of(const XpuNode *node, const XpuByteRange *ranges)
{
  XpuByteRange first = ranges[node->inputs[0]->id];
  double zero_point;
  if (node->kind == XPU_NODE_CONCAT)
    return range_of_concat(node, ranges);
  if (node->kind != XPU_NODE_MAP)
    return xpu_node_moves(node) || xpu_node_picks_largest(node) ? first : (XpuByteRange){0};
  if (node->op == XPU_OP_SUB && xpu_byte_range_is_raw(first) &&
      xpu_node_number(node->inputs[1], &zero_point) && is_byte(zero_point))
    return (XpuByteRange){TRUE, (int)zero_point};
  return (XpuByteRange){node->op == XPU_OP_TO_BYTE};
}

XpuByteRange *xpu_bytes_find(const XpuIr *ir)
{
  XpuByteRange *ranges = g_new0(XpuByteRange, ir->nodes->len + 1);
  for (guint i = 0; i < ir->nodes->len; i++) {
    const XpuNode *node = xpu_ir_node(ir, i);
    if (!node->is_constant && node->n_inputs)
      ranges[i] = range_of(node, ranges);
  }
  return ranges;
}
