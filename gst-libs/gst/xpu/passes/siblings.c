/* Joins convolutions or products that read the same operand in the same way, so that it is loaded once. They
 * must be followed by the same maps, which are joined too: each sibling's result is then a slice of the
 * whole. */
#include "ir/compose.h"
#include "ir/fold.h"
#include "passes/groups.h"
#include "passes/passes.h"

enum { MAX_SIBLINGS = 4, MAX_USERS_TRIED = 16, MAX_JOINED_BYTES = 1 << 27 };

/* Whether @node is a constant that varies along @axis alone. */
static gboolean is_per_channel(const XpuNode *node, int axis)
{
  if (node->kind != XPU_NODE_VIEW || node->inputs[0]->kind != XPU_NODE_CONSTANT)
    return FALSE;
  for (int i = 0; i < node->inputs[0]->shape.rank; i++)
    if (node->inputs[0]->shape.dims[i] > 1 && node->view[i].axis != axis)
      return FALSE;
  return TRUE;
}

/* A result that its kernel would write straight into a concat or an output is better left alone. */
static gboolean can_be_joined(const XpuUses *uses, const XpuGroup *layer)
{
  const XpuNode *product = layer->members[0];
  const XpuUses *last = &uses[layer->members[layer->count - 1]->id];
  const XpuNode *weights = product->inputs[1];
  if (weights->kind != XPU_NODE_CONSTANT ||
      (product->kind == XPU_NODE_CONV ? product->window.groups != 1 : weights->shape.rank != 2) ||
      product->shape.dims[xpu_node_channel_axis(product)] % XPU_LANES || last->is_output)
    return FALSE;
  for (guint i = 0; i < last->users->len; i++)
    if (((const XpuNode *)last->users->pdata[i])->kind == XPU_NODE_CONCAT)
      return FALSE;
  for (int i = 1; i < layer->count; i++)
    for (guint j = 0; j < layer->members[i]->n_inputs; j++) {
      const XpuNode *operand = layer->members[i]->inputs[j];
      if (xpu_group_find(layer, operand) < 0 && !is_per_channel(operand, xpu_node_channel_axis(product)))
        return FALSE;
    }
  return TRUE;
}

static gboolean are_alike(const XpuGroup *a, const XpuGroup *b)
{
  const XpuNode *first = a->members[0], *second = b->members[0];
  XpuShape shape = second->shape;
  shape.dims[xpu_node_channel_axis(second)] = first->shape.dims[xpu_node_channel_axis(second)];
  if (a->count != b->count || first->kind != second->kind || !xpu_shape_equal(&shape, &first->shape) ||
      memcmp(&first->window, &second->window, sizeof first->window) != 0)
    return FALSE;
  for (int i = 1; i < a->count; i++) {
    const XpuNode *x = a->members[i], *y = b->members[i];
    if (x->op != y->op || x->type != y->type)
      return FALSE;
    for (guint j = 0; j < x->n_inputs; j++)
      if (xpu_group_find(a, x->inputs[j]) != xpu_group_find(b, y->inputs[j]) ||
          x->inputs[j]->type != y->inputs[j]->type)
        return FALSE;
  }
  return TRUE;
}

static gboolean are_one_number(XpuNode *const *broadcasts, int count)
{
  gboolean same = TRUE;
  for (int i = 0; i < count; i++) {
    const XpuTensor *value = broadcasts[i]->inputs[0]->value;
    same &=
        value->count == 1 && xpu_tensor_get(value, 0) == xpu_tensor_get(broadcasts[0]->inputs[0]->value, 0);
  }
  return same;
}

/* Operand @operand of each layer's member @member, side by side. */
static XpuNode *join_constants(XpuIr *ir, const XpuGroup *layers, int count, int member, guint operand)
{
  int axis = xpu_node_channel_axis(layers[0].members[0]);
  XpuNode *pieces[MAX_SIBLINGS] = {0};
  for (int i = 0; i < count; i++)
    pieces[i] = layers[i].members[member]->inputs[operand];
  if (member && are_one_number(pieces, count))
    return xpu_build_as_scalar(ir, pieces[0]->inputs[0]);
  ir->joined_constants += count - 1;
  for (int i = 0; i < count; i++) {
    for (int other = 0; member && pieces[i] && other < pieces[i]->shape.rank; other++)
      pieces[i] = other == axis ? pieces[i] : xpu_build_slice(ir, pieces[i], other, 0, 1, 1);
  }
  return xpu_build_concat(ir, pieces, count, member ? axis : layers[0].members[0]->kind == XPU_NODE_MATMUL);
}

static XpuNode *join_maps(XpuIr *ir, const XpuNode *map, XpuNode **operands)
{
  if (map->op == XPU_OP_CAST)
    return xpu_build_cast(ir, operands[0], map->type);
  if (map->op == XPU_OP_SELECT)
    return xpu_build_select(ir, operands[0], operands[1], operands[2]);
  return xpu_build_binary(ir, map->op, operands[0], operands[1]);
}

static void join(XpuIr *ir, const XpuGroup *layers, int count, XpuNode **replacements)
{
  const XpuNode *first = layers[0].members[0];
  ir->scope = first->name;
  XpuNode *weights = join_constants(ir, layers, count, 0, 1), *joined[XPU_MAX_GROUP_NODES];
  joined[0] = first->kind == XPU_NODE_CONV
                  ? xpu_build_conv(ir, first->inputs[0], weights, &first->window, first->shape.dims + 2)
                  : xpu_build_matmul(ir, first->inputs[0], weights);
  for (int i = 1; i < layers[0].count; i++) {
    const XpuNode *map = layers[0].members[i];
    XpuNode *operands[3] = {0};
    for (guint j = 0; j < map->n_inputs; j++) {
      int member = xpu_group_find(&layers[0], map->inputs[j]);
      operands[j] = member >= 0 ? joined[member] : join_constants(ir, layers, count, i, j);
    }
    joined[i] = join_maps(ir, map, operands);
  }
  gint64 start = 0;
  for (int i = 0; i < count; i++) {
    const XpuNode *last = layers[i].members[layers[i].count - 1];
    gint64 length = last->shape.dims[xpu_node_channel_axis(first)];
    replacements[last->id] =
        xpu_build_slice(ir, joined[layers[0].count - 1], xpu_node_channel_axis(first), start, length, 1);
    start += length;
  }
}

/* Finds the siblings of user @index of @operand among the users that follow it. */
static int find_siblings(XpuUses *uses, const XpuNode *operand, guint index, gint64 most_elements,
                         XpuGroup *layers)
{
  const GPtrArray *users = uses[operand->id].users;
  int count = 0;
  for (guint i = index; i < MIN(users->len, MAX_USERS_TRIED) && count < MAX_SIBLINGS; i++) {
    const XpuNode *user = users->pdata[i];
    if (!xpu_node_contracts(user) || user->inputs[0] != operand || uses[user->id].is_taken)
      continue;
    layers[count] = xpu_group_epilogue(uses, user);
    gint64 elements = MAX(xpu_shape_count(&user->shape), xpu_shape_count(&user->inputs[1]->shape));
    if (elements <= most_elements / MAX_SIBLINGS && can_be_joined(uses, &layers[count]) &&
        (!count || are_alike(&layers[0], &layers[count]))) {
      uses[user->id].is_taken = TRUE;
      count++;
    }
  }
  return count;
}

gboolean xpu_pass_join_siblings(XpuIr *ir, const XpuLimits *limits)
{
  guint n_nodes = ir->nodes->len;
  gint64 spare_bytes = MIN((xpu_fold_most_bytes(ir) - ir->spent_bytes) / 2, MAX_JOINED_BYTES);
  XpuUses *uses = xpu_uses_new(ir);
  g_autofree XpuNode **replacements = g_new0(XpuNode *, n_nodes + 1);
  for (guint i = 0; i < n_nodes; i++)
    for (guint j = 0; uses[i].users->len > 1 && j < MIN(uses[i].users->len, MAX_USERS_TRIED); j++) {
      XpuGroup layers[MAX_SIBLINGS];
      int count = find_siblings(uses, xpu_ir_node(ir, i), j,
                                MIN(limits->max_binding_bytes / 4, XPU_MAX_ELEMENTS), layers);
      for (int k = 0; count > 1 && k < count; k++)
        spare_bytes -= xpu_tensor_bytes(XPU_TYPE_FLOAT32, &layers[k].members[0]->inputs[1]->shape);
      if (count > 1 && spare_bytes > 0)
        join(ir, layers, count, replacements);
    }
  xpu_uses_free(uses, n_nodes);
  for (guint i = 0; i < ir->nodes->len && ir->nodes->len > n_nodes; i++) {
    XpuNode *node = xpu_ir_node(ir, i);
    for (guint j = 0; j < node->n_inputs; j++)
      if (node->inputs[j]->id < n_nodes && replacements[node->inputs[j]->id])
        node->inputs[j] = replacements[node->inputs[j]->id];
  }
  return ir->nodes->len > n_nodes;
}
