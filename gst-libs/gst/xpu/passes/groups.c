#include "passes/groups.h"

#include "passes/bytes.h"

enum { MAX_NORMALISED_ROW = 4096, MAX_HEAD_DEPTH = 128, MAX_DEQUANTISING_MAPS = 2 };

typedef gboolean Admits(const XpuGroup *group, const XpuNode *node);

static gboolean has_constant_operand(const XpuNode *node)
{
  return node->kind == XPU_NODE_MAP &&
         (node->op == XPU_OP_SUB || node->op == XPU_OP_MUL || node->op == XPU_OP_ADD) &&
         node->inputs[1]->is_constant;
}

/* A GEMM in floats loads its operands many times over, so it is better off with floats. */
static void find_dequantisers(const XpuIr *ir, XpuUses *uses)
{
  g_autofree XpuByteRange *ranges = xpu_bytes_find(ir);
  g_autofree gboolean *feeds_gemm = g_new0(gboolean, ir->nodes->len + 1);
  for (guint i = ir->nodes->len; i-- > 0;) {
    const XpuNode *node = xpu_ir_node(ir, i), *source = node;
    gboolean is_gemm = xpu_node_contracts(node) && !xpu_node_is_depthwise(node);
    for (guint j = 0; j < node->n_inputs; j++)
      feeds_gemm[node->inputs[j]->id] |= is_gemm || (feeds_gemm[i] && xpu_node_moves(node));
    for (int j = 0; j < MAX_DEQUANTISING_MAPS && has_constant_operand(source); j++)
      source = source->inputs[0];
    uses[i].dequantises = source != node && xpu_byte_range_is_raw(ranges[source->id]) && !uses[i].is_output &&
                          (ranges[i].fits || !feeds_gemm[i]);
  }
}

XpuUses *xpu_uses_new(const XpuIr *ir)
{
  XpuUses *uses = g_new0(XpuUses, ir->nodes->len + 1);
  for (guint i = 0; i < ir->nodes->len; i++) {
    XpuNode *node = xpu_ir_node(ir, i);
    uses[i].users = g_ptr_array_new();
    for (guint j = 0; j < node->n_inputs; j++)
      g_ptr_array_add(uses[node->inputs[j]->id].users, node);
  }
  for (guint i = 0; i < ir->outputs->len; i++)
    uses[xpu_ir_output(ir, i)->node->id].is_output = TRUE;
  find_dequantisers(ir, uses);
  return uses;
}

void xpu_uses_free(XpuUses *uses, guint count)
{
  for (guint i = 0; i < count; i++)
    g_ptr_array_unref(uses[i].users);
  g_free(uses);
}

int xpu_group_find(const XpuGroup *group, const XpuNode *node)
{
  int index = group->count - 1;
  while (index >= 0 && group->members[index] != node)
    index--;
  return index;
}

static int by_id(gconstpointer a, gconstpointer b)
{
  return (int)(*(XpuNode *const *)a)->id - (int)(*(XpuNode *const *)b)->id;
}

/* Takes users in graph order for as long as they are admitted. Whenever none is left waiting, the newest
 * member is the only one that is needed outside, so the group may end there. */
static XpuGroup grow(const XpuUses *uses, const XpuNode *first, Admits *admits)
{
  g_autoptr(GPtrArray) waiting = g_ptr_array_new();
  XpuGroup group = {1, {first}};
  int complete = 1;
  while (group.count < XPU_MAX_GROUP_NODES) {
    const XpuUses *newest = &uses[group.members[group.count - 1]->id];
    g_ptr_array_extend(waiting, newest->users, NULL, NULL);
    g_ptr_array_sort(waiting, by_id);
    XpuNode *next = waiting->len ? waiting->pdata[0] : NULL;
    if (newest->is_output || !next || uses[next->id].is_taken || !admits(&group, next))
      break;
    while (waiting->len && waiting->pdata[0] == next)
      g_ptr_array_remove_index(waiting, 0);
    group.members[group.count++] = next;
    if (!waiting->len && next->kind != XPU_NODE_VIEW)
      complete = group.count;
  }
  group.count = complete;
  return group;
}

static XpuGroup leave_bytes(const XpuUses *uses, XpuGroup group)
{
  while (uses[group.members[group.count - 1]->id].dequantises)
    group.count--;
  return group;
}

static gboolean is_map(const XpuGroup *group, const XpuNode *node)
{
  return node->kind == XPU_NODE_MAP;
}

XpuGroup xpu_group_epilogue(const XpuUses *uses, const XpuNode *anchor)
{
  return leave_bytes(uses, grow(uses, anchor, is_map));
}

int xpu_group_count(const XpuGroup *group, XpuNodeKind kind)
{
  int count = 0;
  for (int i = 0; i < group->count; i++)
    count += group->members[i]->kind == kind;
  return count;
}

static gboolean stays_in_rows(const XpuGroup *group, const XpuNode *node)
{
  const XpuNode *first = group->members[0];
  const XpuShape *rows = &first->inputs[0]->shape;
  if (node->kind == XPU_NODE_REDUCE)
    return node->reduced_axes == first->reduced_axes && xpu_shape_equal(&node->inputs[0]->shape, rows) &&
           xpu_type_is_float(node->type) && xpu_group_count(group, XPU_NODE_REDUCE) < XPU_MAX_STAGES;
  if (node->kind != XPU_NODE_VIEW)
    return node->kind == XPU_NODE_MAP;
  gboolean spreads =
      xpu_shape_equal(&node->shape, rows) && xpu_shape_equal(&node->inputs[0]->shape, &first->shape);
  for (int i = 0; spreads && i < rows->rank; i++)
    spreads = first->shape.dims[i] == 1 || (node->view[i].axis == i && node->view[i].step == 1);
  return spreads;
}

XpuGroup xpu_group_normalisation(const XpuUses *uses, const XpuNode *reduce)
{
  if (reduce->kind != XPU_NODE_REDUCE || !xpu_node_needs_loop(reduce) || !xpu_type_is_float(reduce->type))
    return (XpuGroup){0};
  /* One team makes a whole row, so rows must be many and short, and should lie together. */
  XpuShape row = xpu_node_reduced_shape(reduce);
  gint64 length = xpu_shape_count(&row);
  if (length > MAX_NORMALISED_ROW ||
      (row.dims[row.rank - 1] != length && !(row.rank == 4 && row.dims[1] == length)))
    return (XpuGroup){0};
  XpuGroup group = leave_bytes(uses, grow(uses, reduce, stays_in_rows));
  return xpu_group_count(&group, XPU_NODE_VIEW) ? group : (XpuGroup){0};
}

const XpuNode *xpu_uses_sole_user(const XpuUses *uses, const XpuNode *node)
{
  const XpuUses *own = &uses[node->id];
  return own->users->len == 1 && !own->is_output ? own->users->pdata[0] : NULL;
}

static gboolean has_one_use(const XpuUses *uses, const XpuNode *node)
{
  return xpu_uses_sole_user(uses, node) && !uses[node->id].is_taken && !node->is_constant;
}

/* Follows maps and reshapes back from @node to a product, and adds them all, that product first. */
static gboolean find_scores(const XpuUses *uses, const XpuNode *node, int room, XpuGroup *group)
{
  if (!room || !has_one_use(uses, node))
    return FALSE;
  gboolean found = node->kind == XPU_NODE_MATMUL;
  for (guint i = 0;
       !found && (node->kind == XPU_NODE_MAP || node->kind == XPU_NODE_RESHAPE) && i < node->n_inputs; i++)
    found = find_scores(uses, node->inputs[i], room - 1, group);
  if (found)
    group->members[group->count++] = node;
  return found;
}

static gboolean have_same_matrices(const XpuShape *a, const XpuShape *b)
{
  return a->rank >= 2 && b->rank >= 2 && a->dims[a->rank - 1] == b->dims[b->rank - 1] &&
         a->dims[a->rank - 2] == b->dims[b->rank - 2];
}

XpuGroup xpu_group_attention(const XpuUses *uses, const XpuNode *product)
{
  XpuGroup group = {0};
  if (product->kind != XPU_NODE_MATMUL || product->shape.dims[product->shape.rank - 1] > MAX_HEAD_DEPTH)
    return group;
  const XpuNode *weights = product->inputs[0];
  const XpuNode *softmax = weights->kind == XPU_NODE_RESHAPE ? weights->inputs[0] : weights;
  if (softmax->kind != XPU_NODE_SOFTMAX || !xpu_node_needs_loop(softmax) || !has_one_use(uses, weights) ||
      !has_one_use(uses, softmax) || softmax->reduced_axes != 1U << (softmax->shape.rank - 1) ||
      !have_same_matrices(&softmax->shape, &weights->shape) ||
      !find_scores(uses, softmax->inputs[0], XPU_MAX_GROUP_NODES - 2, &group))
    return group;
  const XpuNode *scores = group.members[0], *queries = scores->inputs[0];
  if (!have_same_matrices(&scores->shape, &weights->shape) ||
      queries->shape.dims[queries->shape.rank - 1] > MAX_HEAD_DEPTH)
    return (XpuGroup){0};
  group.members[group.count++] = softmax;
  if (weights != softmax)
    group.members[group.count++] = weights;
  return group;
}

const XpuNode *xpu_group_sole_source(const XpuUses *uses, const XpuNode *node)
{
  while (has_one_use(uses, node) && (node->kind == XPU_NODE_VIEW || node->kind == XPU_NODE_RESHAPE) &&
         !xpu_node_is_broadcast(node))
    node = node->inputs[0];
  return has_one_use(uses, node) ? node : NULL;
}
