#include "passes/affine.h"

#include "passes/bytes.h"

#include <math.h>

enum { MAX_DEPTH = 16, MAX_TERMS = 4 };

/* The sum of @offset and of each term's value times its factor. Those two are constants that broadcast. */
typedef struct {
  struct {
    XpuNode *value, *factor;
  } terms[MAX_TERMS];
  int n_terms, room;
  XpuNode *offset;
} Sum;

/* A node that something else needs is computed anyway, and would be computed twice if it were taken apart. */
static gboolean may_take_apart(const XpuQuantisedGraph *graph, const XpuNode *node, int depth)
{
  const XpuUses *uses = &graph->uses[node->id];
  return uses->users->len == 1 && !uses->is_output && node->type == XPU_TYPE_FLOAT32 && depth < MAX_DEPTH;
}

/* The constant with a length of 1 along the axes that it is broadcast over. */
static XpuNode *shrink(XpuIr *ir, XpuNode *constant, int depth)
{
  double number;
  if (xpu_node_number(constant, &number) && !depth)
    return xpu_build_scalar(ir, XPU_TYPE_FLOAT32, number);
  if (constant->kind != XPU_NODE_VIEW || depth == MAX_DEPTH)
    return constant;
  XpuNode *source = shrink(ir, constant->inputs[0], depth + 1);
  XpuShape shape = {constant->shape.rank, {1, 1, 1, 1, 1, 1, 1, 1}};
  XpuViewAxis axes[XPU_MAX_RANK] = {0};
  for (int i = 0; source && i < source->shape.rank; i++) {
    axes[i] = source->shape.dims[i] == 1 ? (XpuViewAxis){-1} : constant->view[i];
    if (axes[i].axis >= 0)
      shape.dims[axes[i].axis] = constant->shape.dims[axes[i].axis];
  }
  return xpu_build_view(ir, source, &shape, axes);
}

/* Constants along different axes would make a large one between them. */
static gboolean combine_cheaply(const XpuNode *a, const XpuNode *b)
{
  XpuShape both;
  return a && b && xpu_shape_broadcast(&a->shape, &b->shape, &both) &&
         xpu_shape_count(&both) <= MAX(xpu_shape_count(&a->shape), xpu_shape_count(&b->shape));
}

static void add_term(Sum *sum, XpuNode *value, XpuNode *factor)
{
  sum->terms[sum->n_terms].value = value;
  sum->terms[sum->n_terms++].factor = factor;
}

static XpuNode *centre(XpuIr *ir, const XpuQuantised *value)
{
  return xpu_build_with_number(ir, XPU_OP_SUB, value->integers, value->zero_point);
}

static void gather_terms(const XpuQuantisedGraph *graph, XpuNode *node, XpuNode *factor, int depth, Sum *sum);

/* For a map with one constant operand. Returns whether that could be folded. */
static gboolean fold_constant(const XpuQuantisedGraph *graph, const XpuNode *map, XpuNode *factor, int depth,
                              Sum *sum)
{
  XpuIr *ir = graph->ir;
  gboolean commutes = map->op == XPU_OP_ADD || map->op == XPU_OP_MUL;
  int place = map->inputs[1]->is_constant ? 1 : 0;
  if (!commutes && !(place == 1 && (map->op == XPU_OP_SUB || map->op == XPU_OP_DIV)))
    return FALSE;
  XpuNode *constant = shrink(ir, map->inputs[place], 0);
  if (!combine_cheaply(constant, factor) || !combine_cheaply(constant, sum->offset))
    return FALSE;
  if (map->op == XPU_OP_MUL || map->op == XPU_OP_DIV)
    factor = xpu_build_binary(ir, map->op, factor, constant);
  else
    sum->offset =
        xpu_build_binary(ir, map->op, sum->offset, xpu_build_binary(ir, XPU_OP_MUL, constant, factor));
  gather_terms(graph, map->inputs[!place], factor, depth + 1, sum);
  return TRUE;
}

/* For a map of two variable operands. */
static gboolean fold_pair(const XpuQuantisedGraph *graph, const XpuNode *map, XpuNode *factor, int depth,
                          Sum *sum)
{
  XpuIr *ir = graph->ir;
  const XpuQuantised *a = &graph->values[map->inputs[0]->id], *b = &graph->values[map->inputs[1]->id];
  if (map->op == XPU_OP_MUL && xpu_quantised_is_bytes(a) && xpu_quantised_is_bytes(b)) {
    add_term(sum, xpu_build_binary(ir, XPU_OP_MUL, centre(ir, a), centre(ir, b)),
             xpu_build_with_number(ir, XPU_OP_MUL, factor, a->scale * b->scale));
    return TRUE;
  }
  if (map->op != XPU_OP_ADD || !sum->room)
    return FALSE;
  sum->room--;
  for (int i = 0; i < 2; i++)
    gather_terms(graph, map->inputs[i], factor, depth + 1, sum);
  return TRUE;
}

/* Adds @node * @factor to the @sum. */
static void gather_terms(const XpuQuantisedGraph *graph, XpuNode *node, XpuNode *factor, int depth, Sum *sum)
{
  XpuIr *ir = graph->ir;
  const XpuQuantised *value = &graph->values[node->id];
  if (xpu_quantised_is_bytes(value)) {
    factor = xpu_build_with_number(ir, XPU_OP_MUL, factor, value->scale);
    sum->offset = xpu_build_binary(ir, XPU_OP_SUB, sum->offset,
                                   xpu_build_with_number(ir, XPU_OP_MUL, factor, value->zero_point));
    add_term(sum, value->integers, factor);
    return;
  }
  if (may_take_apart(graph, node, depth) && value->integers &&
      combine_cheaply(factor, value->column_scales)) {
    add_term(sum, value->integers,
             xpu_build_binary(ir, XPU_OP_MUL, value->column_scales,
                              xpu_build_with_number(ir, XPU_OP_MUL, factor, value->scale)));
    return;
  }
  gboolean is_binary = node->kind == XPU_NODE_MAP && node->n_inputs == 2 && !node->is_constant;
  gboolean has_constant = is_binary && (node->inputs[0]->is_constant || node->inputs[1]->is_constant);
  if (!is_binary || !may_take_apart(graph, node, depth) ||
      !(has_constant ? fold_constant : fold_pair)(graph, node, factor, depth, sum))
    add_term(sum, node, factor);
}

static XpuNode *round_sum(const XpuQuantisedGraph *graph, XpuNode *node, double factor, double offset)
{
  XpuIr *ir = graph->ir;
  Sum sum = {.room = MAX_TERMS - 1, .offset = xpu_build_scalar(ir, XPU_TYPE_FLOAT32, offset)};
  gather_terms(graph, node, xpu_build_scalar(ir, XPU_TYPE_FLOAT32, factor), 0, &sum);
  XpuNode *total = sum.offset;
  for (int i = 0; i < sum.n_terms; i++)
    total = xpu_build_binary(
        ir, XPU_OP_ADD, xpu_build_binary(ir, XPU_OP_MUL, sum.terms[i].value, sum.terms[i].factor), total);
  return xpu_build_unary(ir, XPU_OP_TO_BYTE, total);
}

static XpuNode *to_bytes(const XpuQuantisedGraph *graph, XpuNode *node, double factor, double offset,
                         int depth);

/* Rounds what a move reads, so that the kernels which make that can do it, and the move has only bytes to
 * move. */
static XpuNode *round_sources(const XpuQuantisedGraph *graph, const XpuNode *move, double factor,
                              double offset, int depth)
{
  g_autofree XpuNode **inputs = g_memdup2(move->inputs, move->n_inputs * sizeof(XpuNode *));
  for (guint i = 0; i < (move->kind == XPU_NODE_CONCAT ? move->n_inputs : 1); i++)
    inputs[i] = to_bytes(graph, inputs[i], factor, offset, depth + 1);
  return xpu_build_like(graph->ir, move, inputs, move->n_inputs);
}

/* Such as a class token, or the table of a lookup. A constant is never stored as bytes, so what has pieces of
 * one counts as bytes only if it is rounded as a whole. */
static gboolean moves_table(const XpuNode *move)
{
  double number;
  for (guint i = 0; i < (move->kind == XPU_NODE_CONCAT ? move->n_inputs : 1); i++)
    if (move->inputs[i]->is_constant && !xpu_node_number(move->inputs[i], &number))
      return TRUE;
  return FALSE;
}

/* Whether a ReLU or another bound cuts off only what the range of a byte does. */
static gboolean is_needless_bound(XpuOp op, double bound)
{
  return op == XPU_OP_MAX ? bound < G_MININT8 + 0.5 : op == XPU_OP_MIN && bound > G_MAXINT8 - 0.5;
}

static XpuNode *to_bytes(const XpuQuantisedGraph *graph, XpuNode *node, double factor, double offset,
                         int depth)
{
  static const double ROUNDING = 1e-6;
  XpuIr *ir = graph->ir;
  const XpuQuantised *value = &graph->values[node->id];
  double number;
  if (xpu_quantised_is_bytes(value) && fabs(value->scale * factor - 1) < ROUNDING &&
      offset == value->zero_point)
    return value->integers;
  if (xpu_node_number(node, &number)) {
    double byte = xpu_op_apply_float(XPU_OP_TO_BYTE, number * factor + offset, 0);
    return xpu_build_broadcast(ir, xpu_build_scalar(ir, XPU_TYPE_FLOAT32, byte), &node->shape);
  }
  if (node->is_constant || !may_take_apart(graph, node, depth))
    return round_sum(graph, node, factor, offset);
  if (xpu_node_moves(node) && !moves_table(node)) {
    const XpuNode *source = node->inputs[0];
    gboolean rounds_no_more =
        node->kind == XPU_NODE_CONCAT || xpu_shape_count(&source->shape) <= xpu_shape_count(&node->shape);
    if (rounds_no_more)
      return round_sources(graph, node, factor, offset, depth);
  }
  if (!value->integers && node->kind == XPU_NODE_MAP && node->n_inputs == 2 &&
      xpu_node_number(node->inputs[1], &number)) {
    if (is_needless_bound(node->op, number * factor + offset))
      return to_bytes(graph, node->inputs[0], factor, offset, depth + 1);
    double scaled = node->op == XPU_OP_MUL ? factor * number : factor / number;
    gboolean scales = node->op == XPU_OP_MUL || node->op == XPU_OP_DIV;
    if (scales && isnormal((float)scaled) && scaled > 0)
      return to_bytes(graph, node->inputs[0], scaled, offset, depth + 1);
  }
  return round_sum(graph, node, factor, offset);
}

XpuNode *xpu_affine_to_bytes(const XpuQuantisedGraph *graph, XpuNode *node, double factor, double offset)
{
  return to_bytes(graph, node, factor, offset, 0);
}
