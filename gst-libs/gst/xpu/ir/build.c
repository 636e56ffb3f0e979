#include "ir/build.h"

XpuNode *xpu_build_fail(XpuIr *ir, XpuError code, const char *format, ...)
{
  va_list args;
  va_start(args, format);
  if (!ir->error)
    ir->error = g_error_new_valist(XPU_ERROR, (int)code, format, args);
  va_end(args);
  return NULL;
}

/* Adds a copy of @draft. One with no elements becomes a constant, so no kernel ever meets it. */
static XpuNode *add(XpuIr *ir, const XpuNode *draft, XpuNode *const *inputs, guint n_inputs)
{
  XpuNode node = *draft;
  node.inputs = (XpuNode **)inputs;
  node.n_inputs = n_inputs;
  if (!xpu_node_verify(&node, ir->error ? NULL : &ir->error))
    return NULL;
  if (n_inputs && xpu_shape_count(&node.shape) == 0) {
    g_autoptr(XpuTensor) empty = xpu_tensor_new(node.type, &node.shape);
    return xpu_build_constant(ir, empty);
  }
  node.id = ir->nodes->len;
  node.name = ir->scope;
  node.inputs = g_memdup2(inputs, n_inputs * sizeof(XpuNode *));
  node.is_constant = node.kind != XPU_NODE_INPUT || xpu_shape_count(&node.shape) == 0;
  node.needs_device = xpu_node_contracts(&node) || node.kind == XPU_NODE_POOL || xpu_node_searches(&node);
  for (guint i = 0; i < n_inputs; i++) {
    node.is_constant &= inputs[i]->is_constant;
    node.needs_device |= inputs[i]->needs_device;
  }
  node.needs_device &= !node.is_constant;
  g_ptr_array_add(ir->nodes, g_memdup2(&node, sizeof node));
  return xpu_ir_node(ir, node.id);
}

XpuNode *xpu_build_input(XpuIr *ir, const char *name, XpuType type, const XpuShape *shape)
{
  xpu_ir_set_scope(ir, name);
  XpuNode *node = add(ir, &(XpuNode){.kind = XPU_NODE_INPUT, .type = type, .shape = *shape}, NULL, 0);
  ir->scope = "";
  if (!node)
    return NULL;
  g_ptr_array_add(ir->inputs, node);
  if (node->is_constant)
    node->value = xpu_tensor_new(type, shape);
  return node;
}

XpuNode *xpu_build_constant(XpuIr *ir, XpuTensor *value)
{
  if (!value)
    return NULL;
  XpuNode draft = {.kind = XPU_NODE_CONSTANT, .type = value->type, .shape = value->shape};
  XpuNode *node = add(ir, &draft, NULL, 0);
  if (node)
    node->value = xpu_tensor_ref(value);
  return node;
}

XpuNode *xpu_build_scalar(XpuIr *ir, XpuType type, double value)
{
  g_autoptr(XpuTensor) tensor = xpu_tensor_new(type, &(XpuShape){0});
  xpu_tensor_set(tensor, 0, value);
  return xpu_build_constant(ir, tensor);
}

XpuNode *xpu_build_like(XpuIr *ir, const XpuNode *draft, XpuNode *const *inputs, guint n_inputs)
{
  for (guint i = 0; i < n_inputs; i++)
    if (!inputs[i])
      return NULL;
  XpuNode node = *draft;
  node.value = NULL;
  node.is_port_part = FALSE;
  return add(ir, &node, inputs, n_inputs);
}

XpuNode *xpu_build_view(XpuIr *ir, XpuNode *x, const XpuShape *shape, const XpuViewAxis *axes)
{
  if (!x)
    return NULL;
  XpuNode draft = {.kind = XPU_NODE_VIEW, .type = x->type, .shape = *shape};
  gboolean changes = !xpu_shape_equal(shape, &x->shape);
  for (int i = 0; i < x->shape.rank; i++) {
    draft.view[i] = axes[i];
    changes |= x->shape.dims[i] > 1 && (axes[i].axis != i || axes[i].step != 1 || axes[i].start != 0);
  }
  return changes ? add(ir, &draft, &x, 1) : x;
}

XpuNode *xpu_build_reshape(XpuIr *ir, XpuNode *x, const XpuShape *shape)
{
  if (x && x->kind == XPU_NODE_RESHAPE)
    x = x->inputs[0];
  if (!x || xpu_shape_equal(shape, &x->shape))
    return x;
  return add(ir, &(XpuNode){.kind = XPU_NODE_RESHAPE, .type = x->type, .shape = *shape}, &x, 1);
}

XpuNode *xpu_build_transpose(XpuIr *ir, XpuNode *x, const int *order)
{
  if (!x)
    return NULL;
  XpuShape shape = x->shape;
  XpuViewAxis axes[XPU_MAX_RANK] = {0};
  for (int i = 0; i < shape.rank; i++) {
    shape.dims[i] = x->shape.dims[order[i]];
    axes[order[i]] = (XpuViewAxis){i, 0, 1};
  }
  return xpu_build_view(ir, x, &shape, axes);
}

XpuNode *xpu_build_swap_axes(XpuIr *ir, XpuNode *x, int a, int b)
{
  int order[XPU_MAX_RANK];
  for (int i = 0; i < XPU_MAX_RANK; i++)
    order[i] = i;
  order[a] = b;
  order[b] = a;
  return xpu_build_transpose(ir, x, order);
}

XpuNode *xpu_build_shuffle(XpuIr *ir, XpuNode *x, const XpuShape *split, const int *order,
                           const XpuShape *merged)
{
  return xpu_build_reshape(ir, xpu_build_transpose(ir, xpu_build_reshape(ir, x, split), order), merged);
}

XpuNode *xpu_build_slice(XpuIr *ir, XpuNode *x, int axis, gint64 start, gint64 length, gint64 step)
{
  if (!x)
    return NULL;
  XpuShape shape = x->shape;
  XpuViewAxis axes[XPU_MAX_RANK];
  for (int i = 0; i < XPU_MAX_RANK; i++)
    axes[i] = (XpuViewAxis){i, 0, 1};
  shape.dims[axis] = length;
  axes[axis] = (XpuViewAxis){axis, start, length > 1 ? step : 1};
  return xpu_build_view(ir, x, &shape, axes);
}

XpuNode *xpu_build_broadcast(XpuIr *ir, XpuNode *x, const XpuShape *shape)
{
  XpuShape both;
  XpuViewAxis axes[XPU_MAX_RANK] = {0};
  if (!x)
    return NULL;
  if (!xpu_shape_broadcast(&x->shape, shape, &both) || !xpu_shape_equal(&both, shape))
    return xpu_build_fail(ir, XPU_ERROR_INVALID, "cannot broadcast %s to %s", xpu_shape_text(&x->shape).text,
                          xpu_shape_text(shape).text);
  for (int i = 0; i < x->shape.rank; i++) {
    int axis = i + shape->rank - x->shape.rank;
    axes[i] = (XpuViewAxis){x->shape.dims[i] == shape->dims[axis] ? axis : -1, 0, 1};
  }
  return xpu_build_view(ir, x, shape, axes);
}

XpuNode *xpu_build_concat(XpuIr *ir, XpuNode *const *pieces, guint n_pieces, int axis)
{
  g_autoptr(GPtrArray) filled = g_ptr_array_new();
  gint64 length = 0;
  for (guint i = 0; i < n_pieces; i++) {
    if (!pieces[i])
      return NULL;
    /* Exporters write an empty piece with any rank. */
    if (pieces[i]->shape.rank > axis ? pieces[i]->shape.dims[axis] == 0 : !xpu_shape_count(&pieces[i]->shape))
      continue;
    g_ptr_array_add(filled, pieces[i]);
    length += pieces[i]->shape.dims[axis];
  }
  XpuNode *first = filled->len ? filled->pdata[0] : pieces[0];
  if (filled->len <= 1)
    return first;
  XpuNode draft = {.kind = XPU_NODE_CONCAT, .type = first->type, .shape = first->shape, .axis = axis};
  draft.shape.dims[axis] = length;
  return add(ir, &draft, (XpuNode **)filled->pdata, filled->len);
}

XpuNode *xpu_build_gather(XpuIr *ir, XpuNode *x, XpuNode *indices, int axis)
{
  if (!x || !indices)
    return NULL;
  XpuNode draft = {.kind = XPU_NODE_GATHER, .type = x->type, .shape = x->shape, .axis = axis};
  draft.shape.dims[axis] = indices->shape.dims[0];
  return add(ir, &draft, (XpuNode *[]){x, indices}, 2);
}

/* Each element along @axis, @times over. */
static XpuNode *repeat(XpuIr *ir, XpuNode *x, int axis, gint64 times)
{
  if (!x || times == 1)
    return x;
  XpuShape spread = {.rank = x->shape.rank + 1}, merged = x->shape;
  XpuViewAxis axes[XPU_MAX_RANK] = {0};
  for (int i = 0; i < x->shape.rank; i++) {
    axes[i] = (XpuViewAxis){i + (i > axis), 0, 1};
    spread.dims[axes[i].axis] = x->shape.dims[i];
  }
  spread.dims[axis + 1] = times;
  merged.dims[axis] *= times;
  return xpu_build_reshape(ir, xpu_build_view(ir, x, &spread, axes), &merged);
}

XpuNode *xpu_build_pick(XpuIr *ir, XpuNode *x, XpuTensor *indices, int axis)
{
  if (!x)
    return NULL;
  const gint64 *at = indices->ints;
  gint64 run = 1;
  while (run < indices->count && at[run] == at[0])
    run++;
  gint64 step = run < indices->count ? at[run] - at[0] : 1;
  gboolean regular = indices->count % run == 0 && x->shape.rank < XPU_MAX_RANK;
  for (gint64 i = 0; i < indices->count; i++)
    regular &= at[i] >= 0 && at[i] == at[0] + i / run * step;
  if (regular)
    return repeat(ir, xpu_build_slice(ir, x, axis, at[0], indices->count / run, step), axis, run);
  return xpu_build_gather(ir, x, xpu_build_constant(ir, indices), axis);
}

static XpuNode *build_map(XpuIr *ir, XpuOp op, XpuNode **operands)
{
  const XpuOpInfo *info = xpu_op_info(op);
  XpuNode draft = {.kind = XPU_NODE_MAP, .op = op};
  g_assert(info->arity <= 3);
  for (int i = 0; i < info->arity; i++) {
    if (!operands[i])
      return NULL;
    if (!xpu_shape_broadcast(&draft.shape, &operands[i]->shape, &draft.shape))
      return xpu_build_fail(ir, XPU_ERROR_INVALID, "cannot broadcast %s with %s",
                            xpu_shape_text(&draft.shape).text, xpu_shape_text(&operands[i]->shape).text);
    draft.type = info->compares ? XPU_TYPE_BOOL : operands[i]->type;
  }
  for (int i = 0; i < info->arity; i++) {
    operands[i] = xpu_build_broadcast(ir, operands[i], &draft.shape);
    if (!operands[i])
      return NULL;
  }
  return add(ir, &draft, operands, info->arity);
}

XpuNode *xpu_build_unary(XpuIr *ir, XpuOp op, XpuNode *x)
{
  return build_map(ir, op, (XpuNode *[3]){x});
}

XpuNode *xpu_build_binary(XpuIr *ir, XpuOp op, XpuNode *a, XpuNode *b)
{
  return build_map(ir, op, (XpuNode *[3]){a, b});
}

XpuNode *xpu_build_with_number(XpuIr *ir, XpuOp op, XpuNode *a, double b)
{
  if (!a || (op == XPU_OP_MUL && b == 1))
    return a;
  return xpu_build_binary(ir, op, a, xpu_build_scalar(ir, a->type, b));
}

XpuNode *xpu_build_clamp(XpuIr *ir, XpuNode *x, double low, double high)
{
  return xpu_build_with_number(ir, XPU_OP_MIN, xpu_build_with_number(ir, XPU_OP_MAX, x, low), high);
}

XpuNode *xpu_build_select(XpuIr *ir, XpuNode *condition, XpuNode *a, XpuNode *b)
{
  return build_map(ir, XPU_OP_SELECT, (XpuNode *[3]){condition, a, b});
}

XpuNode *xpu_build_cast(XpuIr *ir, XpuNode *x, XpuType type)
{
  if (!x || x->type == type)
    return x;
  return add(ir, &(XpuNode){.kind = XPU_NODE_MAP, .op = XPU_OP_CAST, .type = type, .shape = x->shape}, &x, 1);
}

XpuNode *xpu_build_copy(XpuIr *ir, XpuNode *x)
{
  if (!x)
    return NULL;
  XpuNode *copy = add(ir, &(XpuNode){.kind = XPU_NODE_RESHAPE, .type = x->type, .shape = x->shape}, &x, 1);
  copy->is_constant = copy->kind == XPU_NODE_CONSTANT;
  return copy;
}

XpuNode *xpu_build_conv(XpuIr *ir, XpuNode *x, XpuNode *weights, const XpuWindow *window,
                        const gint64 size[2])
{
  if (!x || !weights)
    return NULL;
  XpuNode draft = {.kind = XPU_NODE_CONV, .type = x->type, .window = *window};
  draft.shape = XPU_SHAPE(x->shape.dims[0], weights->shape.dims[0], size[0], size[1]);
  memcpy(draft.window.size, weights->shape.dims + 2, sizeof draft.window.size);
  return add(ir, &draft, (XpuNode *[]){x, weights}, 2);
}

XpuNode *xpu_build_pool(XpuIr *ir, XpuOp op, XpuNode *x, const XpuWindow *window, const gint64 size[2])
{
  if (!x)
    return NULL;
  XpuNode draft = {.kind = XPU_NODE_POOL, .op = op, .type = x->type, .window = *window};
  draft.shape = XPU_SHAPE(x->shape.dims[0], x->shape.dims[1], size[0], size[1]);
  return add(ir, &draft, &x, 1);
}

/* Broadcasts a stack of matrices to the stack @leading. */
static XpuNode *stack_like(XpuIr *ir, XpuNode *x, XpuShape leading)
{
  leading.dims[leading.rank++] = x->shape.dims[x->shape.rank - 2];
  leading.dims[leading.rank++] = x->shape.dims[x->shape.rank - 1];
  return xpu_build_broadcast(ir, x, &leading);
}

XpuNode *xpu_build_matmul(XpuIr *ir, XpuNode *a, XpuNode *b)
{
  if (!a || !b)
    return NULL;
  XpuShape leading = a->shape, other = b->shape;
  leading.rank -= 2;
  other.rank -= 2;
  if (!xpu_shape_broadcast(&leading, &other, &leading))
    return xpu_build_fail(ir, XPU_ERROR_INVALID, "cannot multiply %s by %s", xpu_shape_text(&a->shape).text,
                          xpu_shape_text(&b->shape).text);
  /* One matrix for the whole stack stays one, so that its rows make a single large product. */
  XpuNode *operands[] = {stack_like(ir, a, leading), other.rank ? stack_like(ir, b, leading) : b};
  if (!operands[0] || !operands[1])
    return NULL;
  XpuNode draft = {.kind = XPU_NODE_MATMUL, .type = a->type, .shape = operands[0]->shape};
  draft.shape.dims[leading.rank + 1] = b->shape.dims[b->shape.rank - 1];
  return add(ir, &draft, operands, 2);
}

XpuNode *xpu_build_reduce(XpuIr *ir, XpuOp op, XpuNode *x, guint axes)
{
  if (!x)
    return NULL;
  XpuNode draft = {.kind = XPU_NODE_REDUCE, .op = op, .type = x->type, .reduced_axes = axes, .inputs = &x};
  draft.shape = xpu_node_kept_shape(&draft);
  return xpu_shape_equal(&draft.shape, &x->shape) ? x : add(ir, &draft, &x, 1);
}

XpuNode *xpu_build_softmax(XpuIr *ir, XpuNode *x, guint axes)
{
  if (!x)
    return NULL;
  XpuNode draft = {.kind = XPU_NODE_SOFTMAX, .type = x->type, .shape = x->shape, .reduced_axes = axes};
  return add(ir, &draft, &x, 1);
}

XpuNode *xpu_build_merge(XpuIr *ir, XpuOp op, XpuNode *keys, XpuNode *positions, gint64 run, gint64 limit)
{
  if (!keys || !positions)
    return NULL;
  gint64 length = positions->shape.dims[1];
  XpuNode draft = {.kind = XPU_NODE_MERGE, .op = op, .type = positions->type, .run = run, .limit = limit};
  draft.shape = XPU_SHAPE(keys->shape.dims[0], length / (2 * run) * limit + MIN(length % (2 * run), limit));
  return add(ir, &draft, (XpuNode *[]){keys, positions}, 2);
}

XpuNode *xpu_build_sorted_scatter(XpuIr *ir, XpuOp op, XpuNode *data, XpuNode *targets, XpuNode *updates)
{
  if (!data || !targets || !updates)
    return NULL;
  XpuNode draft = {.kind = XPU_NODE_SCATTER, .op = op, .type = data->type, .shape = data->shape};
  return xpu_shape_count(&targets->shape) ? add(ir, &draft, (XpuNode *[]){data, targets, updates}, 3) : data;
}

XpuNode *xpu_build_suppress(XpuIr *ir, XpuNode *boxes, XpuNode *counts, XpuNode *overlap, gint64 limit)
{
  if (!boxes || !counts || !overlap)
    return NULL;
  XpuNode draft = {.kind = XPU_NODE_SUPPRESS, .type = XPU_TYPE_BOOL, .limit = limit};
  draft.shape = XPU_SHAPE(boxes->shape.dims[0], boxes->shape.dims[1]);
  return add(ir, &draft, (XpuNode *[]){boxes, counts, overlap}, 3);
}
