#include "passes/fuser.h"

enum {
  MAX_KERNEL_NODES = 96,
  RESERVED_BINDINGS = 3, /* the result, the constants and the alarm */
};

typedef struct {
  int nodes, buffers;
  const XpuNode *sources[XPU_MAX_BINDINGS + 1];
} Size;

static void count_source(Size *size, const XpuNode *source)
{
  for (int i = 0; i < size->buffers; i++)
    if (size->sources[i] == source)
      return;
  if (size->buffers <= XPU_MAX_BINDINGS)
    size->sources[size->buffers++] = source;
}

/* Maps that share an operand compute it once, but each path through a move computes it at another place. */
static void measure(Fuser *fuser, const XpuNode *node, guint stamp, Size *size)
{
  if (fuser->facts[node->id].stamp == stamp || node->is_constant || size->nodes > MAX_KERNEL_NODES)
    return;
  fuser->facts[node->id].stamp = stamp;
  size->nodes++;
  for (guint i = 0; i < node->n_inputs; i++) {
    if (xpu_plan_value(fuser->plan, node->inputs[i])->stored)
      count_source(size, node->inputs[i]);
    else
      measure(fuser, node->inputs[i], node->kind == XPU_NODE_MAP ? stamp : ++fuser->last_stamp, size);
  }
}

static Size size_of(Fuser *fuser, const XpuNode *node)
{
  Size size = {0};
  measure(fuser, node, ++fuser->last_stamp, &size);
  return size;
}

static const XpuNode *largest_fused_input(Fuser *fuser, const XpuNode *node)
{
  const XpuNode *largest = NULL;
  int most = 0;
  for (guint i = 0; i < node->n_inputs; i++) {
    int nodes =
        xpu_plan_value(fuser->plan, node->inputs[i])->stored ? 0 : size_of(fuser, node->inputs[i]).nodes;
    if (nodes > most) {
      most = nodes;
      largest = node->inputs[i];
    }
  }
  return largest;
}

static void limit_kernel(Fuser *fuser, const XpuNode *node);

/* Attention's kernel is whole, or is three. */
static void break_up(Fuser *fuser, const XpuGroup *attention)
{
  const XpuUses *last = &fuser->uses[attention->members[attention->count - 1]->id];
  xpu_plan_value(fuser->plan, last->users->pdata[0])->attends = FALSE;
  for (int i = 0; i < attention->count; i++) {
    const XpuNode *member = attention->members[i];
    fuser->facts[member->id].attention = NULL;
    xpu_plan_value(fuser->plan, member)->stored |= xpu_node_needs_loop(member);
  }
  for (int i = 0; i < attention->count; i++)
    limit_kernel(fuser, attention->members[i]);
}

/* A chain cannot start with its depthwise layer, so what is left of one ends there. */
static void store_apart(Fuser *fuser, const XpuNode *node)
{
  const XpuNode *anchor = fuser->facts[node->id].anchor;
  const XpuNode *window = anchor ? fuser->facts[anchor->id].window : NULL;
  xpu_plan_value(fuser->plan, node)->stored = TRUE;
  if (window)
    xpu_plan_value(fuser->plan, fuser->ends[window->id])->stored = TRUE;
}

static void limit_kernel(Fuser *fuser, const XpuNode *node)
{
  XpuValue *value = xpu_plan_value(fuser->plan, node);
  /* No kernel has room for so many pieces, and storing them one by one to find that out is quadratic. */
  if (node->n_inputs > MAX_KERNEL_NODES + XPU_MAX_BINDINGS && !value->in_place) {
    for (guint i = 0; i < node->n_inputs; i++)
      xpu_plan_value(fuser->plan, node->inputs[i])->stored |= !node->inputs[i]->is_constant;
    value->stored = value->in_place = TRUE;
  }
  while (!value->in_place) {
    Size size = size_of(fuser, node);
    if (size.nodes <= MAX_KERNEL_NODES &&
        size.buffers <= fuser->plan->limits.max_bindings - RESERVED_BINDINGS)
      return;
    const XpuNode *largest = largest_fused_input(fuser, node);
    fuser->has_split = TRUE;
    g_assert(largest || node->kind == XPU_NODE_CONCAT);
    if (largest && fuser->facts[largest->id].attention)
      break_up(fuser, fuser->facts[largest->id].attention);
    else if (largest)
      store_apart(fuser, largest);
    else
      value->stored = value->in_place = TRUE;
  }
}

void xpu_fuser_limit_kernels(Fuser *fuser)
{
  const XpuIr *ir = fuser->plan->ir;
  /* What is stored for one kernel is one more buffer for an earlier one that shares it. */
  do {
    fuser->has_split = FALSE;
    for (guint i = 0; i < ir->nodes->len; i++)
      limit_kernel(fuser, xpu_ir_node(ir, i));
  } while (fuser->has_split);
}
