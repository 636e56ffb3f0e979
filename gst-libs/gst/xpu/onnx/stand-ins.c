#include "onnx/stand-ins.h"

#include "base/log.h"
#include "onnx/guards.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

/* Of a list whose length depends on the data, when nothing bounds it. */
enum { USUAL_CAPACITY = 1024 };

struct XpuStandIns {
  const XpuOnnx *onnx;
  XpuIr *ir;
  const XpuOnnxDelegation *delegation;
  gboolean has_excused;
  GHashTable *measured; /* a value's name -> XpuOnnxValue */
};

XpuStandIns *xpu_stand_ins_new(const XpuOnnx *onnx, XpuIr *ir, const XpuOnnxDelegation *delegation)
{
  XpuStandIns self = {.onnx = onnx,
                      .ir = ir,
                      .delegation = delegation,
                      .measured = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free)};
  return g_memdup2(&self, sizeof self);
}

void xpu_stand_ins_free(XpuStandIns *self)
{
  if (!self)
    return;
  g_hash_table_unref(self->measured);
  g_free(self);
}

gboolean xpu_onnx_is_lack(const GError *error)
{
  return error->code == XPU_ERROR_UNSUPPORTED && !strstr(error->message, "the limit of") &&
         !strstr(error->message, "than the process can have");
}

gboolean xpu_stand_ins_excuse(XpuStandIns *self)
{
  const GError *fault = self->ir->error;
  if (!xpu_onnx_is_lack(fault) && !(self->has_excused && fault->code == XPU_ERROR_INVALID))
    return FALSE;
  GST_DEBUG("the graph does without this: %s", fault->message);
  self->has_excused = TRUE;
  g_clear_error(&self->ir->error);
  return TRUE;
}

gboolean xpu_onnx_has_stand_ins(const XpuIr *ir)
{
  guint count = 0;
  for (guint i = 0; i < ir->nodes->len; i++)
    count += xpu_ir_node(ir, i)->kind == XPU_NODE_INPUT;
  return count > ir->inputs->len;
}

static gboolean is_float(const Xpu__Pb__Tensor *tensor)
{
  XpuType type;
  return tensor && xpu_onnx_type(tensor->data_type, &type, NULL) && xpu_type_is_float(type);
}

/* The names of the usual divisors of floats, which the file tells without an import. */
static GHashTable *find_plain_floats(const Xpu__Pb__Graph *graph)
{
  GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
  for (gsize i = 0; i < graph->n_initializers; i++)
    if (is_float(graph->initializers[i]))
      g_hash_table_add(names, graph->initializers[i]->name);
  for (gsize i = 0; i < graph->n_nodes; i++) {
    const Xpu__Pb__Node *node = graph->nodes[i];
    gboolean is_constant = g_str_equal(node->op_type, "Constant") && node->n_attributes;
    if (node->n_outputs &&
        (is_constant ? is_float(node->attributes[0]->tensor) : g_str_equal(node->op_type, "Sqrt")))
      g_hash_table_add(names, node->outputs[0]);
  }
  return names;
}

/* Each measurement loads and runs the model, so it takes in all the nodes that are likely to fail too. To
 * take in every node would keep all the model's tensors in memory at once. It stops before a later division
 * that may be of integers, which has no guard until the importer has seen it. */
static gboolean measure_alike(XpuStandIns *self, const Xpu__Pb__Node *failed)
{
  const Xpu__Pb__Graph *graph = self->onnx->model->graph;
  g_autoptr(GPtrArray) names = g_ptr_array_new();
  g_autoptr(GHashTable) floats = find_plain_floats(graph);
  gboolean is_later = FALSE;
  for (gsize i = 0; i < graph->n_nodes; i++) {
    const Xpu__Pb__Node *node = graph->nodes[i];
    if (is_later && xpu_onnx_divides(node) && !g_hash_table_contains(floats, node->inputs[1]))
      break;
    is_later |= node == failed;
    g_autofree char *name = xpu_onnx_operator_name(node);
    gboolean is_likely = g_str_equal(node->op_type, failed->op_type) ||
                         (!xpu_operator_find(name) && !xpu_onnx_function(self->onnx, node));
    for (gsize j = 0; is_likely && j < node->n_outputs; j++)
      if (*node->outputs[j] && !g_hash_table_contains(self->measured, node->outputs[j]))
        g_ptr_array_add(names, node->outputs[j]);
  }
  g_autofree XpuOnnxValue *values = g_new0(XpuOnnxValue, names->len + 1);
  if (!self->delegation->measure(names, values, self->delegation->data, &self->ir->error))
    return FALSE;
  for (guint i = 0; i < names->len; i++)
    g_hash_table_insert(self->measured, names->pdata[i], g_memdup2(&values[i], sizeof *values));
  return TRUE;
}

/* The axis whose length depends on the data, or -1. That the engine cannot infer a length does not say so: it
 * infers nothing through a loop. But a blank picture has no objects. A wrong guess shows as an error when a
 * later run gives another shape. */
static int find_counted_axis(const Xpu__Pb__Node *node, const XpuOnnxValue *value, gboolean reads_counted)
{
  static const char *const SELECTIONS[] = {"Compress", "NonMaxSuppression", "NonZero", "Unique", NULL};
  gboolean selects = reads_counted || g_strv_contains(SELECTIONS, node->op_type);
  int found = -1;
  for (int i = value->shape.rank; i-- > 0;) {
    gint64 length = value->shape.dims[i];
    if (value->inferred.rank == value->shape.rank && value->inferred.dims[i] >= 0)
      continue;
    if (length == 0)
      return i;
    if (selects && (found < 0 || length != 1))
      found = i;
  }
  return found;
}

static XpuNode *build(XpuIr *ir, XpuType type, const XpuShape *shape)
{
  XpuNode *node =
      xpu_build_like(ir, &(XpuNode){.kind = XPU_NODE_INPUT, .type = type, .shape = *shape}, NULL, 0);
  if (node && node->is_constant) /* It is empty. */
    node->value = xpu_tensor_new(type, shape);
  else if (node)
    node->needs_device = TRUE;
  return node;
}

XpuNode *xpu_stand_ins_build(XpuStandIns *self, const Xpu__Pb__Node *node, guint output, gint64 capacity,
                             XpuCounts *counts)
{
  const char *name = node->outputs[output];
  if (!g_hash_table_contains(self->measured, name) && !measure_alike(self, node))
    return NULL;
  const XpuOnnxValue *value = g_hash_table_lookup(self->measured, name);
  if (!value->is_tensor)
    return NULL;
  XpuShape shape = value->shape;
  int axis = find_counted_axis(node, value, capacity > 0);
  xpu_ir_set_scope(self->ir, xpu_onnx_proto_name(node));
  if (axis >= 0) {
    shape.dims[axis] = MAX(MAX(capacity, USUAL_CAPACITY), 2 * shape.dims[axis]);
    counts->along[axis] = xpu_build_clamp(self->ir, build(self->ir, XPU_TYPE_INT64, &(XpuShape){0}), 0,
                                          (double)shape.dims[axis]);
  }
  return build(self->ir, value->type, &shape);
}
