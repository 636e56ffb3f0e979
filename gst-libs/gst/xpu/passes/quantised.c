/* Respells a quantised model so that its layers multiply whole numbers, and bytes pass between them.
 *
 * The importer spells both QDQ and QOperator files in floats, as their operators are defined. Here each
 * quantiser becomes one XPU_OP_TO_BYTE, with uint8 moved down by 128. A layer's operands lose their scales,
 * which go to its sums and from there into the next quantiser (affine.h). Moves and max pools are done on the
 * bytes. The graph is still one of floats, and any kernel can compute it: bytes.h finds what integer kernels
 * can. */
#include "ir/fold.h"
#include "passes/affine.h"
#include "passes/bytes.h"
#include "passes/passes.h"

#include <math.h>

enum { MAX_MOVES = 16 };

typedef struct {
  XpuQuantisedGraph graph;
  GHashTable *built; /* what dequantise() has returned, by its arguments as text */
  guint n_layers;
} Pass;

static gboolean is_8_bit(XpuType type)
{
  return type == XPU_TYPE_INT8 || type == XPU_TYPE_UINT8;
}

/* What is taken from a number of that type to make it a signed byte. */
static int shift_of(XpuType type)
{
  return type == XPU_TYPE_UINT8 ? -G_MININT8 : 0;
}

static gboolean is_map(const XpuNode *node, XpuOp op)
{
  return node->kind == XPU_NODE_MAP && node->op == op;
}

static gboolean is_map_with(const XpuNode *node, XpuOp op, double *number)
{
  return is_map(node, op) && xpu_node_number(node->inputs[1], number);
}

/* For the cast that ends a quantiser. See to_integer() in onnx/quantised.c. */
static XpuQuantised follow_quantiser(Pass *pass, const XpuNode *cast)
{
  int shift = shift_of(cast->type);
  XpuNode *node = cast->inputs[0];
  double low, high, zero_point = 0;
  if (node->type != XPU_TYPE_FLOAT32 || !is_map_with(node, XPU_OP_MIN, &high) ||
      !is_map_with(node->inputs[0], XPU_OP_MAX, &low) || low != G_MININT8 + shift ||
      high != G_MAXINT8 + shift)
    return (XpuQuantised){0};
  node = node->inputs[0]->inputs[0];
  if (is_map_with(node, XPU_OP_ADD, &zero_point))
    node = node->inputs[0];
  if (!is_map(node, XPU_OP_ROUND) || zero_point != floor(zero_point) || zero_point < low || zero_point > high)
    return (XpuQuantised){0};
  return (XpuQuantised){xpu_affine_to_bytes(&pass->graph, node->inputs[0], 1, zero_point - shift), -shift, 1};
}

static XpuQuantised follow_cast(Pass *pass, XpuNode *cast)
{
  XpuIr *ir = pass->graph.ir;
  XpuNode *source = cast->inputs[0];
  XpuQuantised value = pass->graph.values[source->id];
  if (is_8_bit(cast->type)) {
    gboolean is_unchanged =
        xpu_quantised_is_bytes(&value) && value.scale == 1 && value.zero_point == -shift_of(cast->type);
    return is_unchanged ? value : follow_quantiser(pass, cast);
  }
  if (cast->type != XPU_TYPE_FLOAT32 || !is_8_bit(source->type))
    return (XpuQuantised){0};
  if (value.integers)
    return value;
  /* Such as an input, which the device holds in 32 bits. */
  XpuNode *shifted =
      xpu_build_with_number(ir, XPU_OP_SUB, xpu_build_cast(ir, source, cast->type), shift_of(source->type));
  return (XpuQuantised){xpu_build_unary(ir, XPU_OP_TO_BYTE, shifted), -shift_of(source->type), 1};
}

static XpuQuantised follow_map(Pass *pass, XpuNode *map)
{
  XpuQuantised value = pass->graph.values[map->inputs[0]->id];
  double number;
  if (map->op == XPU_OP_CAST)
    return follow_cast(pass, map);
  if (!xpu_quantised_is_bytes(&value) || value.scale != 1 || map->type != XPU_TYPE_FLOAT32)
    return (XpuQuantised){0};
  if (is_map_with(map, XPU_OP_MUL, &number) && isnormal((float)number) && number > 0)
    return (XpuQuantised){value.integers, value.zero_point, number};
  if (is_map_with(map, XPU_OP_SUB, &number) && number == floor(number) &&
      value.zero_point + number >= G_MININT8 && value.zero_point + number <= G_MAXINT8)
    return (XpuQuantised){value.integers, value.zero_point + number, 1};
  return (XpuQuantised){0};
}

/* The same node, on other operands, which are floats. */
static XpuNode *build_on(XpuIr *ir, const XpuNode *node, XpuNode *const *inputs)
{
  XpuNode draft = *node;
  draft.type = XPU_TYPE_FLOAT32;
  return xpu_build_like(ir, &draft, inputs, node->n_inputs);
}

/* A piece of a concat as bytes like @wanted's, or NULL. A constant one is padding. */
static XpuNode *piece_like(Pass *pass, XpuNode *piece, const XpuQuantised *wanted)
{
  XpuIr *ir = pass->graph.ir;
  const XpuQuantised *value = &pass->graph.values[piece->id];
  double number;
  if (!xpu_node_number(piece, &number))
    return xpu_quantised_is_bytes(value) && value->scale == wanted->scale &&
                   value->zero_point == wanted->zero_point
               ? value->integers
               : NULL;
  double byte = number / wanted->scale + wanted->zero_point;
  return byte == xpu_op_apply_float(XPU_OP_TO_BYTE, byte, 0)
             ? xpu_build_broadcast(ir, xpu_build_scalar(ir, XPU_TYPE_FLOAT32, byte), &piece->shape)
             : NULL;
}

/* For a move or a max pool. */
static XpuQuantised follow_move(Pass *pass, const XpuNode *node)
{
  guint n_data = node->kind == XPU_NODE_CONCAT ? node->n_inputs : 1;
  XpuQuantised value = {0};
  for (guint i = 0; i < n_data && !value.integers; i++)
    value = pass->graph.values[node->inputs[i]->id];
  if (!xpu_quantised_is_bytes(&value))
    return (XpuQuantised){0};
  g_autofree XpuNode **inputs = g_memdup2(node->inputs, node->n_inputs * sizeof(XpuNode *));
  for (guint i = 0; i < n_data; i++)
    inputs[i] = piece_like(pass, inputs[i], &value);
  value.integers = build_on(pass->graph.ir, node, inputs);
  return value;
}

/* In front of views, so that whoever reads the bytes through different ones shares it. */
static XpuNode *dequantise(Pass *pass, XpuQuantised value, int depth)
{
  XpuIr *ir = pass->graph.ir;
  XpuNode *bytes = value.integers, *result;
  g_autofree char *key = g_strdup_printf("%u %a %a", bytes->id, value.zero_point, value.scale);
  if ((result = g_hash_table_lookup(pass->built, key)))
    return result;
  if ((bytes->kind == XPU_NODE_VIEW || bytes->kind == XPU_NODE_RESHAPE) && depth < MAX_MOVES) {
    value.integers = bytes->inputs[0];
    result = build_on(ir, bytes, (XpuNode *[]){dequantise(pass, value, depth + 1)});
  } else if (value.scale != 1) {
    XpuNode *centred = dequantise(pass, (XpuQuantised){bytes, value.zero_point, 1}, depth);
    result = xpu_build_with_number(ir, XPU_OP_MUL, centred, value.scale);
  } else {
    result = value.zero_point ? xpu_build_with_number(ir, XPU_OP_SUB, bytes, value.zero_point) : bytes;
  }
  g_hash_table_insert(pass->built, g_steal_pointer(&key), result);
  return result;
}

/* The first scales that @weights were multiplied by, before they were moved about or masked, or else 1. */
static XpuTensor *find_scales(XpuIr *ir, XpuNode *weights)
{
  XpuNode *scales = xpu_build_scalar(ir, XPU_TYPE_FLOAT32, 1);
  for (; xpu_node_moves(weights) || is_map(weights, XPU_OP_MUL); weights = weights->inputs[0])
    scales = xpu_node_moves(weights) ? scales : weights->inputs[1];
  while (scales->kind == XPU_NODE_VIEW)
    scales = scales->inputs[0];
  return xpu_fold(ir, scales, NULL);
}

/* Whether each weight of a column is exactly a difference of two bytes times @scale. Sets those in @integers.
 */
static gboolean divide_column(const float *weights, const XpuColumns *columns, float scale, float *integers)
{
  for (gint64 at = 0; at < columns->terms * columns->term_stride; at += columns->term_stride) {
    integers[at] = rintf(weights[at] / scale);
    if (!(fabsf(integers[at]) <= G_MAXUINT8) || integers[at] * scale != weights[at])
      return FALSE;
  }
  return TRUE;
}

/* A transposed convolution has several columns for each channel, so a column has two likely scales. */
static gboolean divide_weights(const XpuTensor *weights, const XpuColumns *columns, const XpuTensor *scales,
                               XpuTensor *integers, XpuTensor *column_scales)
{
  for (gint64 i = 0; i < columns->count; i++) {
    const float likely[] = {scales->floats[i * scales->count / columns->count],
                            scales->floats[i % scales->count]};
    guint tried = 0;
    while (tried < G_N_ELEMENTS(likely) &&
           !divide_column(weights->floats + i * columns->stride, columns, likely[tried],
                          integers->floats + i * columns->stride))
      tried++;
    if (tried == G_N_ELEMENTS(likely))
      return FALSE;
    column_scales->floats[i] = likely[tried];
  }
  return TRUE;
}

static XpuQuantised follow_layer(Pass *pass, const XpuNode *layer)
{
  XpuIr *ir = pass->graph.ir;
  XpuQuantised x = pass->graph.values[layer->inputs[0]->id];
  XpuNode *given = layer->inputs[1];
  if (!xpu_quantised_is_bytes(&x) || !given->is_constant ||
      (layer->kind == XPU_NODE_MATMUL && given->shape.rank != 2))
    return (XpuQuantised){0};
  XpuColumns columns = xpu_node_columns(layer);
  XpuShape along_columns =
      layer->kind == XPU_NODE_CONV ? XPU_SHAPE(columns.count, 1, 1) : XPU_SHAPE(columns.count);
  g_autoptr(XpuTensor) weights = xpu_fold(ir, given, NULL);
  g_autoptr(XpuTensor) scales = find_scales(ir, given);
  g_autoptr(XpuTensor) integers = xpu_tensor_try_new(XPU_TYPE_FLOAT32, &given->shape);
  g_autoptr(XpuTensor) column_scales = xpu_tensor_try_new(XPU_TYPE_FLOAT32, &along_columns);
  if (!weights || !scales || !integers || !column_scales || !xpu_fold_spend(ir, 0, weights->count) ||
      !divide_weights(weights, &columns, scales, integers, column_scales))
    return (XpuQuantised){0};
  XpuNode *operands[] = {dequantise(pass, (XpuQuantised){x.integers, x.zero_point, 1}, 0),
                         xpu_build_constant(ir, integers)};
  pass->n_layers++;
  return (XpuQuantised){build_on(ir, layer, operands), 0, x.scale, xpu_build_constant(ir, column_scales)};
}

static XpuQuantised follow(Pass *pass, XpuNode *node)
{
  if (node->is_constant && xpu_shape_count(&node->shape) == 1) /* It may be a scale or a zero point. */
    xpu_tensor_unref(xpu_fold(pass->graph.ir, node, NULL));
  if (node->is_constant)
    return (XpuQuantised){0};
  if (node->kind == XPU_NODE_MAP)
    return follow_map(pass, node);
  if (xpu_node_contracts(node))
    return follow_layer(pass, node);
  return xpu_node_moves(node) || xpu_node_picks_largest(node) ? follow_move(pass, node) : (XpuQuantised){0};
}

static XpuNode *build_replacement(Pass *pass, const XpuNode *node)
{
  XpuIr *ir = pass->graph.ir;
  XpuQuantised value = pass->graph.values[node->id];
  if (xpu_quantised_is_bytes(&value))
    return xpu_build_cast(ir, dequantise(pass, value, 0), node->type);
  return xpu_build_binary(ir, XPU_OP_MUL, value.integers,
                          xpu_build_with_number(ir, XPU_OP_MUL, value.column_scales, value.scale));
}

/* The new nodes read old ones too. */
static void replace_all(Pass *pass, guint count)
{
  XpuIr *ir = pass->graph.ir;
  g_autofree XpuNode **replacements = g_new0(XpuNode *, count);
  for (guint i = 0; i < count && !ir->error; i++) {
    XpuNode *node = xpu_ir_node(ir, i);
    ir->scope = node->name;
    replacements[i] = pass->graph.values[i].integers ? build_replacement(pass, node) : node;
  }
  for (guint i = 0; i < ir->nodes->len && !ir->error; i++) {
    XpuNode *node = xpu_ir_node(ir, i);
    for (guint j = 0; j < node->n_inputs; j++)
      if (node->inputs[j]->id < count)
        node->inputs[j] = replacements[node->inputs[j]->id];
  }
  for (guint i = 0; i < ir->outputs->len && !ir->error; i++)
    xpu_ir_output(ir, i)->node = replacements[xpu_ir_output(ir, i)->node->id];
}

gboolean xpu_pass_keep_bytes(XpuIr *ir)
{
  guint count = ir->nodes->len;
  gboolean has_bytes = FALSE;
  for (guint i = 0; i < count; i++)
    has_bytes |= is_8_bit(xpu_ir_node(ir, i)->type) && !xpu_ir_node(ir, i)->is_constant;
  if (!has_bytes || ir->needs_exact_products)
    return TRUE;
  xpu_ir_sort(ir); /* so that no dead node counts as a user */
  count = ir->nodes->len;
  gint64 spent_steps = ir->spent_steps;
  XpuUses *uses = xpu_uses_new(ir);
  g_autofree XpuQuantised *values = g_new0(XpuQuantised, count + 1);
  g_autoptr(GHashTable) built = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  Pass pass = {{ir, uses, values}, built};
  for (guint i = 0; i < count && !ir->error; i++) {
    ir->scope = xpu_ir_node(ir, i)->name;
    values[i] = follow(&pass, xpu_ir_node(ir, i));
  }
  if (pass.n_layers)
    replace_all(&pass, count);
  xpu_uses_free(uses, count);
  if (ir->error)
    return FALSE;
  ir->spent_steps = spent_steps;
  xpu_ir_sort(ir);
  return TRUE;
}
