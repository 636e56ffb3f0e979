#include "ir/ir.h"

static void node_free(gpointer data)
{
  XpuNode *node = data;
  xpu_tensor_unref(node->value);
  g_free(node->inputs);
  g_free(node);
}

XpuIr *xpu_ir_new(void)
{
  XpuIr *ir = g_new0(XpuIr, 1);
  ir->nodes = g_ptr_array_new();
  ir->inputs = g_ptr_array_new();
  ir->outputs = g_array_new(FALSE, FALSE, sizeof(XpuOutput));
  ir->names = g_string_chunk_new(4096);
  ir->scope = "";
  return ir;
}

void xpu_ir_free(XpuIr *ir)
{
  if (!ir)
    return;
  g_ptr_array_set_free_func(ir->nodes, node_free);
  g_ptr_array_unref(ir->nodes);
  g_ptr_array_unref(ir->inputs);
  g_array_unref(ir->outputs);
  g_string_chunk_free(ir->names);
  g_clear_error(&ir->error);
  g_free(ir);
}

static const char *keep_name(XpuIr *ir, const char *name)
{
  g_autofree char *valid = g_utf8_make_valid(name, -1);
  return g_string_chunk_insert_const(ir->names, valid);
}

void xpu_ir_set_scope(XpuIr *ir, const char *name)
{
  ir->scope = keep_name(ir, name);
}

void xpu_ir_add_output(XpuIr *ir, const char *name, XpuNode *node)
{
  XpuOutput output = {keep_name(ir, name), node};
  g_array_append_val(ir->outputs, output);
}

/* Depth first with a stack of its own, since a chain of nodes can be longer than the C stack is deep. */
static GPtrArray *list_ancestors(XpuNode *const *roots, guint n_roots, gboolean with_known)
{
  typedef struct {
    XpuNode *node;
    guint next_input;
  } Visit;
  GPtrArray *order = g_ptr_array_new();
  g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
  g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(Visit));
  for (guint i = 0; i < n_roots; i++) {
    if ((with_known || !roots[i]->value) && g_hash_table_add(seen, roots[i]))
      g_array_append_vals(stack, &(Visit){roots[i], 0}, 1);
    while (stack->len) {
      Visit *top = &g_array_index(stack, Visit, stack->len - 1);
      if (top->next_input == top->node->n_inputs) {
        g_ptr_array_add(order, top->node);
        g_array_set_size(stack, stack->len - 1);
        continue;
      }
      XpuNode *input = top->node->inputs[top->next_input++];
      if ((with_known || !input->value) && g_hash_table_add(seen, input))
        g_array_append_vals(stack, &(Visit){input, 0}, 1);
    }
  }
  return order;
}

GPtrArray *xpu_ir_ancestors(XpuNode *const *roots, guint n_roots)
{
  return list_ancestors(roots, n_roots, TRUE);
}

GPtrArray *xpu_ir_unknown_ancestors(XpuNode *const *roots, guint n_roots)
{
  return list_ancestors(roots, n_roots, FALSE);
}

void xpu_ir_sort(XpuIr *ir)
{
  g_autoptr(GPtrArray) roots = g_ptr_array_copy(ir->inputs, NULL, NULL);
  for (guint i = 0; i < ir->outputs->len; i++)
    g_ptr_array_add(roots, xpu_ir_output(ir, i)->node);
  g_autoptr(GPtrArray) old = ir->nodes;
  ir->nodes = xpu_ir_ancestors((XpuNode **)roots->pdata, roots->len);
  for (guint i = 0; i < ir->nodes->len; i++) {
    old->pdata[xpu_ir_node(ir, i)->id] = NULL;
    xpu_ir_node(ir, i)->id = i;
  }
  for (guint i = 0; i < old->len; i++)
    if (old->pdata[i])
      node_free(old->pdata[i]);
}

const char *xpu_node_label(const XpuNode *node)
{
  static const char *const kinds[] = {
      [XPU_NODE_INPUT] = "input",     [XPU_NODE_CONSTANT] = "constant", [XPU_NODE_VIEW] = "view",
      [XPU_NODE_RESHAPE] = "reshape", [XPU_NODE_CONCAT] = "concat",     [XPU_NODE_GATHER] = "gather",
      [XPU_NODE_CONV] = "conv",       [XPU_NODE_MATMUL] = "matmul",     [XPU_NODE_POOL] = "pool",
      [XPU_NODE_REDUCE] = "reduce",   [XPU_NODE_SOFTMAX] = "softmax",   [XPU_NODE_MERGE] = "merge",
      [XPU_NODE_SCATTER] = "scatter", [XPU_NODE_SUPPRESS] = "suppress",
  };
  return node->kind == XPU_NODE_MAP ? xpu_op_info(node->op)->name : kinds[node->kind];
}

char *xpu_ir_print(const XpuIr *ir)
{
  GString *text = g_string_new(NULL);
  for (guint i = 0; i < ir->nodes->len; i++) {
    const XpuNode *node = xpu_ir_node(ir, i);
    g_string_append_printf(text, "%%%u = %s", i, xpu_node_label(node));
    for (guint j = 0; j < node->n_inputs; j++)
      g_string_append_printf(text, " %%%u", node->inputs[j]->id);
    g_string_append_printf(text, " : %s%s%s%s\n", xpu_type_info(node->type)->name,
                           xpu_shape_text(&node->shape).text, *node->name ? "  # " : "", node->name);
  }
  for (guint i = 0; i < ir->outputs->len; i++)
    g_string_append_printf(text, "output %s = %%%u\n", xpu_ir_output(ir, i)->name,
                           xpu_ir_output(ir, i)->node->id);
  return g_string_free(text, FALSE);
}

gboolean xpu_node_moves(const XpuNode *node)
{
  return node->kind >= XPU_NODE_VIEW && node->kind <= XPU_NODE_GATHER;
}

gboolean xpu_node_contracts(const XpuNode *node)
{
  return node->kind == XPU_NODE_CONV || node->kind == XPU_NODE_MATMUL;
}

gboolean xpu_node_searches(const XpuNode *node)
{
  return node->kind >= XPU_NODE_MERGE && node->kind <= XPU_NODE_SUPPRESS;
}

gboolean xpu_node_is_depthwise(const XpuNode *node)
{
  return node->kind == XPU_NODE_CONV && node->window.groups > 1 && node->inputs[1]->shape.dims[1] == 1;
}

gboolean xpu_node_is_broadcast(const XpuNode *node)
{
  return node->kind == XPU_NODE_VIEW &&
         xpu_shape_count(&node->shape) > xpu_shape_count(&node->inputs[0]->shape);
}

XpuColumns xpu_node_columns(const XpuNode *node)
{
  const XpuShape *weights = &node->inputs[1]->shape;
  if (node->kind == XPU_NODE_MATMUL)
    return (XpuColumns){weights->dims[1], weights->dims[0], 1, weights->dims[1]};
  gint64 terms = xpu_shape_product(weights, 1, weights->rank);
  return (XpuColumns){weights->dims[0], terms, terms, 1};
}

double xpu_node_flops(const XpuNode *node)
{
  if (!xpu_node_contracts(node))
    return 0;
  const XpuShape *weights = &node->inputs[1]->shape;
  gint64 terms =
      node->kind == XPU_NODE_CONV ? xpu_shape_product(weights, 1, 4) : weights->dims[weights->rank - 2];
  return 2 * (double)xpu_shape_count(&node->shape) * (double)terms;
}

static XpuShape only_axes(const XpuNode *node, guint axes)
{
  XpuShape shape = node->inputs[0]->shape;
  for (int i = 0; i < shape.rank; i++)
    if (!(axes >> i & 1))
      shape.dims[i] = 1;
  return shape;
}

XpuShape xpu_node_reduced_shape(const XpuNode *node)
{
  return only_axes(node, node->reduced_axes);
}

XpuShape xpu_node_kept_shape(const XpuNode *node)
{
  return only_axes(node, ~node->reduced_axes);
}
