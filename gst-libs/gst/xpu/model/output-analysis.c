#include "model/output-analysis.h"

static gboolean is_bias(const XpuNode *node)
{
  while (node->kind == XPU_NODE_VIEW || node->kind == XPU_NODE_RESHAPE)
    node = node->inputs[0];
  int long_axes = 0;
  for (int i = 0; i < node->shape.rank; i++)
    long_axes += node->shape.dims[i] > 1;
  return node->is_constant && long_axes <= 1;
}

static XpuTail tail_of(const XpuNode *node, gboolean before_sigmoid)
{
  if (xpu_node_moves(node))
    return XPU_TAIL_BIAS;
  if (node->kind != XPU_NODE_MAP)
    return XPU_TAIL_OTHER;
  switch (node->op) {
  case XPU_OP_CAST: return xpu_type_is_float(node->type) ? XPU_TAIL_BIAS : XPU_TAIL_OTHER;
  case XPU_OP_SIGMOID: return before_sigmoid ? XPU_TAIL_BIAS : XPU_TAIL_OTHER;
  case XPU_OP_ADD:
    return is_bias(node->inputs[0]) || is_bias(node->inputs[1]) ? XPU_TAIL_BIAS : XPU_TAIL_LINEAR;
  case XPU_OP_SUB: return XPU_TAIL_LINEAR;
  case XPU_OP_MUL:
    return node->inputs[0]->is_constant || node->inputs[1]->is_constant ? XPU_TAIL_LINEAR : XPU_TAIL_OTHER;
  case XPU_OP_DIV: return node->inputs[1]->is_constant ? XPU_TAIL_LINEAR : XPU_TAIL_OTHER;
  default: return XPU_TAIL_OTHER;
  }
}

XpuTail xpu_network_tail(const XpuNetwork *network, guint output, gboolean before_sigmoid)
{
  const XpuIr *ir = xpu_network_ir(network);
  const XpuNode *last = xpu_ir_output(ir, output)->node;
  g_autofree gboolean *in_tail = g_new0(gboolean, last->id + 1);
  XpuTail tail = last->is_constant ? XPU_TAIL_OTHER : XPU_TAIL_BIAS;
  in_tail[last->id] = TRUE;
  for (guint i = last->id + 1; i-- > 0;) {
    const XpuNode *node = xpu_ir_node(ir, i);
    if (!in_tail[i] || node->is_constant || xpu_node_contracts(node))
      continue;
    tail = MAX(tail, tail_of(node, before_sigmoid));
    for (guint j = 0; j < node->n_inputs; j++)
      in_tail[node->inputs[j]->id] = TRUE;
  }
  return tail;
}

gboolean xpu_network_ends_in_integers(const XpuNetwork *network, guint output)
{
  const XpuNode *node = xpu_ir_output(xpu_network_ir(network), output)->node;
  while (xpu_type_is_float(node->type) &&
         (xpu_node_moves(node) || (node->kind == XPU_NODE_MAP && node->op == XPU_OP_CAST)))
    node = node->inputs[node->kind == XPU_NODE_CONCAT ? node->n_inputs - 1 : 0];
  return !xpu_type_is_float(node->type);
}

gboolean xpu_network_sorts_or_takes_logs(const XpuNetwork *network)
{
  const XpuIr *ir = xpu_network_ir(network);
  for (guint i = 0; i < ir->nodes->len; i++) {
    const XpuNode *node = xpu_ir_node(ir, i);
    if (!node->is_constant &&
        (node->kind == XPU_NODE_MERGE || (node->kind == XPU_NODE_MAP && node->op == XPU_OP_LOG)))
      return TRUE;
  }
  return FALSE;
}

/* Walks back from the output, and stops at convolutions and products. */
static void inspect_head(const XpuIr *ir, const XpuNode *last, XpuNetworkOutput *output)
{
  g_autofree gboolean *in_head = g_new0(gboolean, last->id + 1);
  in_head[last->id] = TRUE;
  for (guint i = last->id + 1; i-- > 0;) {
    const XpuNode *node = xpu_ir_node(ir, i);
    if (!in_head[i] || node->is_constant || xpu_node_contracts(node))
      continue;
    /* A pool or reduction averages the activations of features; they say nothing of the output's scale. */
    if (node->kind == XPU_NODE_POOL || (node->kind == XPU_NODE_REDUCE && xpu_node_needs_loop(node)))
      continue;
    /* Nor does an exp or a sigmoid that a logarithm undoes. */
    if (node->kind == XPU_NODE_MAP && node->op == XPU_OP_LOG)
      continue;
    output->has_softmax |= node->kind == XPU_NODE_SOFTMAX;
    output->has_sigmoid |= node->kind == XPU_NODE_MAP && node->op == XPU_OP_SIGMOID;
    output->has_exp |= node->kind == XPU_NODE_MAP && node->op == XPU_OP_EXP;
    for (guint j = 0; j < node->n_inputs; j++)
      in_head[node->inputs[j]->id] = TRUE;
  }
}

GArray *xpu_network_outputs(const XpuNetwork *network)
{
  GArray *outputs = g_array_new(FALSE, FALSE, sizeof(XpuNetworkOutput));
  for (guint i = 0; i < xpu_network_ir(network)->outputs->len; i++) {
    const XpuOutput *found = xpu_ir_output(xpu_network_ir(network), i);
    XpuNetworkOutput output = {found->name, found->node->type, found->node->shape,
                               .shape_output = found->shape_output};
    inspect_head(xpu_network_ir(network), found->node, &output);
    g_array_append_val(outputs, output);
  }
  return outputs;
}
