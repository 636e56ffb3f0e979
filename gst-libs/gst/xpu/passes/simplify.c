#include "ir/fold.h"
#include "ir/plan.h"
#include "passes/passes.h"

#include <math.h>

static XpuNode *merge_views(XpuIr *ir, XpuNode *outer)
{
  const XpuNode *inner = outer->inputs[0];
  XpuViewAxis axes[XPU_MAX_RANK] = {0};
  for (int i = 0; i < inner->inputs[0]->shape.rank; i++) {
    axes[i] = inner->view[i];
    if (axes[i].axis >= 0) {
      const XpuViewAxis *next = &outer->view[axes[i].axis];
      axes[i] =
          (XpuViewAxis){next->axis, axes[i].start + axes[i].step * next->start, axes[i].step * next->step};
    }
  }
  return xpu_build_view(ir, inner->inputs[0], &outer->shape, axes);
}

/* Whether @node is one unbroken stretch of its input along @axis, and all of it along the others. */
static gboolean is_stretch(const XpuNode *node, int axis)
{
  if (node->kind != XPU_NODE_VIEW || node->is_port_part || node->shape.rank != node->inputs[0]->shape.rank)
    return FALSE;
  for (int i = 0; i < node->shape.rank; i++)
    if (node->view[i].axis != i || node->view[i].step != 1 ||
        (i != axis && node->shape.dims[i] != node->inputs[0]->shape.dims[i]))
      return FALSE;
  return TRUE;
}

/* Joins pieces that were neighbours before a split, so that their producer can write them in place. */
static XpuNode *rejoin_pieces(XpuIr *ir, XpuNode *concat)
{
  g_autofree XpuNode **pieces = g_new0(XpuNode *, concat->n_inputs);
  guint count = 0;
  int axis = concat->axis;
  for (guint i = 0; i < concat->n_inputs; i++) {
    XpuNode *piece = concat->inputs[i], *last = count ? pieces[count - 1] : NULL;
    if (last && is_stretch(last, axis) && is_stretch(piece, axis) && last->inputs[0] == piece->inputs[0] &&
        last->view[axis].start + last->shape.dims[axis] == piece->view[axis].start)
      pieces[count - 1] = xpu_build_slice(ir, piece->inputs[0], axis, last->view[axis].start,
                                          last->shape.dims[axis] + piece->shape.dims[axis], 1);
    else
      pieces[count++] = piece;
  }
  return count == concat->n_inputs ? concat : xpu_build_concat(ir, pieces, count, axis);
}

/* A pointwise convolution from a few channels to one is a short weighted sum: too thin for a matrix kernel,
 * and able to fuse with what feeds it. */
static XpuNode *unroll_thin_conv(XpuIr *ir, XpuNode *conv)
{
  XpuNode *x = conv->inputs[0], *weights = conv->inputs[1];
  gint64 channels = x->shape.dims[1];
  if (channels > XPU_MAX_UNROLLED || !xpu_shape_equal(&weights->shape, &XPU_SHAPE(1, channels, 1, 1)))
    return conv;
  for (int i = 0; i < 2; i++)
    if (conv->window.stride[i] != 1 || conv->shape.dims[2 + i] != x->shape.dims[2 + i] || conv->window.pad[i])
      return conv;
  return xpu_build_reduce(ir, XPU_OP_ADD, xpu_build_binary(ir, XPU_OP_MUL, x, weights), 1U << 1);
}

/* A product this small transforms points or boxes, which must not be rounded to fp16 on the way. */
static XpuNode *unroll_thin_matmul(XpuIr *ir, XpuNode *matmul)
{
  enum { MAX_COORDINATES = 4 };
  XpuNode *a = matmul->inputs[0], *b = matmul->inputs[1];
  int rank = matmul->shape.rank;
  gint64 m = matmul->shape.dims[rank - 2], n = matmul->shape.dims[rank - 1], k = a->shape.dims[rank - 1];
  if (k > MAX_COORDINATES || MIN(m, n) > MAX_COORDINATES ||
      xpu_shape_count(&matmul->shape) * k > XPU_MAX_ELEMENTS)
    return matmul;
  XpuNode *terms = xpu_build_binary(
      ir, XPU_OP_MUL, xpu_build_reshape(ir, a, &XPU_SHAPE(xpu_shape_count(&a->shape) / (m * k), m, k, 1)),
      xpu_build_reshape(ir, b, &XPU_SHAPE(xpu_shape_count(&b->shape) / (k * n), 1, k, n)));
  return xpu_build_reshape(ir, xpu_build_reduce(ir, XPU_OP_ADD, terms, 1U << 2), &matmul->shape);
}

/* Moves a power of two out of weights that are outside fp16's normal range, which changes no bit in fp32.
 * That of tiny weights goes to the sums. That of huge ones goes to the other operand, which is likely to be
 * tiny: if it is not, it overflows, and unlike an underflow that is noticed. */
static XpuNode *rescale_weights(XpuIr *ir, XpuNode *product)
{
  if (!product || !xpu_node_contracts(product) || product->is_constant || !product->inputs[1]->is_constant)
    return product;
  XpuNode *source = product->inputs[1];
  while (source->kind == XPU_NODE_VIEW)
    source = source->inputs[0];
  g_autoptr(XpuTensor) weights = xpu_fold(ir, source, NULL);
  if (!weights || !xpu_fold_spend(ir, 0, weights->count))
    return NULL;
  float largest = 0;
  for (gint64 i = 0; i < weights->count; i++)
    largest = MAX(largest, fabsf(weights->floats[i]));
  if (!(largest > 0x1p15F && largest < 0x1p100F) && !(largest < 0x1p-14F && largest > 0x1p-100F))
    return product;
  double scale = ldexp(1, ilogbf(largest));
  product->inputs[1] = xpu_build_with_number(ir, XPU_OP_MUL, product->inputs[1], 1 / scale);
  if (scale < 1)
    return xpu_build_with_number(ir, XPU_OP_MUL, product, scale);
  product->inputs[0] = xpu_build_with_number(ir, XPU_OP_MUL, product->inputs[0], scale);
  return product;
}

/* Otherwise floor(240.0 / 80.0) could be 2. */
static XpuNode *round_exact_quotient(XpuNode *map)
{
  XpuNode *x = map->inputs[0];
  gboolean rounds = map->op == XPU_OP_FLOOR || map->op == XPU_OP_CEIL || map->op == XPU_OP_ROUND ||
                    (map->op == XPU_OP_CAST && !xpu_type_is_float(map->type));
  if (rounds && x->kind == XPU_NODE_MAP && x->op == XPU_OP_DIV && xpu_type_is_float(x->type))
    x->op = XPU_OP_EXACT_DIV;
  return map;
}

static XpuNode *rewrite(XpuIr *ir, XpuNode *node)
{
  ir->scope = node->name;
  switch (node->kind) {
  case XPU_NODE_VIEW:
    return node->inputs[0]->kind == XPU_NODE_VIEW && !node->inputs[0]->is_port_part ? merge_views(ir, node)
                                                                                    : node;
  case XPU_NODE_RESHAPE:
    return node->inputs[0]->kind == XPU_NODE_RESHAPE ? xpu_build_reshape(ir, node->inputs[0], &node->shape)
                                                     : node;
  case XPU_NODE_MAP: return round_exact_quotient(node);
  case XPU_NODE_CONCAT: return node->is_port_part ? node : rejoin_pieces(ir, node);
  case XPU_NODE_CONV: return rescale_weights(ir, unroll_thin_conv(ir, node));
  case XPU_NODE_MATMUL: return rescale_weights(ir, unroll_thin_matmul(ir, node));
  default: return node;
  }
}

static gboolean rewrite_all(XpuIr *ir)
{
  guint count = ir->nodes->len;
  g_autofree XpuNode **replacements = g_new0(XpuNode *, count);
  for (guint i = 0; i < count; i++) {
    XpuNode *node = xpu_ir_node(ir, i);
    for (guint j = 0; j < node->n_inputs; j++)
      node->inputs[j] = replacements[node->inputs[j]->id];
    replacements[i] = rewrite(ir, node);
    if (ir->error)
      return FALSE;
  }
  for (guint i = 0; i < ir->outputs->len; i++)
    xpu_ir_output(ir, i)->node = replacements[xpu_ir_output(ir, i)->node->id];
  return TRUE;
}

/* Gives each output a node that a kernel computes, and that no other output has. */
static void separate_outputs(XpuIr *ir)
{
  g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < ir->outputs->len; i++) {
    XpuOutput *output = xpu_ir_output(ir, i);
    if (output->node->is_constant || output->node->kind == XPU_NODE_INPUT ||
        !g_hash_table_add(taken, output->node))
      output->node = xpu_build_copy(ir, output->node);
  }
}

/* A broadcast stays a view of the small constant. */
static XpuNode *behind_broadcasts(XpuNode *node)
{
  while (xpu_node_is_broadcast(node))
    node = node->inputs[0];
  return node;
}

static gboolean fold_all(XpuIr *ir)
{
  g_autoptr(GPtrArray) constants = g_ptr_array_new();
  for (guint i = 0; i < ir->nodes->len; i++) {
    const XpuNode *node = xpu_ir_node(ir, i);
    for (guint j = 0; j < node->n_inputs && !node->is_constant; j++)
      if (node->inputs[j]->is_constant)
        g_ptr_array_add(constants, behind_broadcasts(node->inputs[j]));
  }
  if (!xpu_fold_all(ir, (XpuNode **)constants->pdata, constants->len))
    return FALSE;
  for (guint i = 0; i < constants->len; i++) {
    XpuNode *node = constants->pdata[i];
    if (node->kind != XPU_NODE_INPUT)
      node->kind = XPU_NODE_CONSTANT;
    node->n_inputs = 0;
  }
  return TRUE;
}

gboolean xpu_pass_simplify(XpuIr *ir)
{
  gint64 spent_steps = ir->spent_steps;
  if (!rewrite_all(ir))
    return FALSE;
  separate_outputs(ir);
  xpu_ir_sort(ir);
  if (!fold_all(ir))
    return FALSE;
  xpu_ir_sort(ir);
  ir->spent_steps = spent_steps; /* A graph may be planned any number of times. */
  return TRUE;
}
