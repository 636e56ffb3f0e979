#include "prepare.h"

#include "base/error.h"

/* Leaves any other tensor as it is. */
static gboolean widen_tensor(Draft *draft, Xpu__Pb__Tensor **proto, GError **error)
{
  if (!*proto || (*proto)->data_type != ONNX_FLOAT16)
    return TRUE;
  g_autoptr(XpuIr) ir = xpu_ir_new();
  ir->file_bytes = draft->onnx->file_bytes;
  g_autoptr(XpuTensor) tensor = xpu_onnx_constant(draft->onnx, ir, *proto);
  if (!tensor) {
    g_propagate_error(error, g_steal_pointer(&ir->error));
    return FALSE;
  }
  tensor->type = XPU_TYPE_FLOAT32; /* which is how it is held */
  *proto = draft_tensor(draft, *proto, tensor);
  draft->has_new_types = TRUE;
  return TRUE;
}

static gboolean widen_operation(Draft *draft, Operation *operation, GError **error)
{
  if (operation_is(operation, "Cast") && operation_integer(operation, "to", 0) == ONNX_FLOAT16) {
    draft_set_integer(draft, operation, "to", ONNX_FLOAT);
    draft->has_new_types = TRUE;
  }
  for (gsize i = 0; i < operation->n_attributes; i++) {
    operation->attributes[i] = draft_keep(draft, operation->attributes[i], sizeof(Xpu__Pb__Attribute));
    if (!widen_tensor(draft, &operation->attributes[i]->tensor, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean is_half(const Xpu__Pb__Value *port)
{
  return port->type && port->type->tensor && port->type->tensor->data_type == ONNX_FLOAT16;
}

static void rename_all(GHashTable *new_names, char **names, gsize count)
{
  for (gsize i = 0; i < count; i++)
    if (g_hash_table_contains(new_names, names[i]))
      names[i] = g_hash_table_lookup(new_names, names[i]);
}

static void cast_ports(Draft *draft)
{
  g_autoptr(GHashTable) wide_names = g_hash_table_new(g_str_hash, g_str_equal);
  g_autoptr(GPtrArray) operations = draft_take_operations(draft);
  for (guint i = 0; i < draft->inputs->len; i++) {
    const Xpu__Pb__Value *port = draft->inputs->pdata[i];
    if (!is_half(port))
      continue;
    char *wide = draft_name(draft, port->name, "fp32");
    g_hash_table_insert(wide_names, port->name, wide);
    draft_set_integer(draft, draft_add(draft, "Cast", wide, port->name, NULL), "to", ONNX_FLOAT);
  }
  g_ptr_array_extend(draft->operations, operations, NULL, NULL);
  for (guint i = 0; i < draft->outputs->len; i++) {
    const Xpu__Pb__Value *port = draft->outputs->pdata[i];
    if (!is_half(port) || g_hash_table_contains(wide_names, port->name))
      continue;
    char *wide = draft_name(draft, port->name, "fp32");
    g_hash_table_insert(wide_names, port->name, wide);
    draft_set_integer(draft, draft_add(draft, "Cast", port->name, wide, NULL), "to", ONNX_FLOAT16);
  }
  for (guint i = 0; i < operations->len; i++) {
    Operation *operation = operations->pdata[i];
    rename_all(wide_names, operation->inputs, operation->n_inputs);
    rename_all(wide_names, operation->outputs, operation->n_outputs);
  }
  for (guint i = 0; i < draft->initializers->len; i++) {
    Xpu__Pb__Tensor *tensor = draft_keep(draft, draft->initializers->pdata[i], sizeof *tensor);
    rename_all(wide_names, &tensor->name, 1);
    draft->initializers->pdata[i] = tensor;
  }
}

gboolean widen_halves(Draft *draft, GError **error)
{
  for (guint i = 0; i < draft->initializers->len; i++)
    if (!widen_tensor(draft, (Xpu__Pb__Tensor **)&draft->initializers->pdata[i], error))
      return FALSE;
  for (guint i = 0; i < draft->operations->len; i++)
    if (!widen_operation(draft, draft->operations->pdata[i], error))
      return FALSE;
  if (!draft->has_new_types)
    return TRUE;
  if (g_hash_table_size(draft->onnx->subgraphs) || draft->onnx->model->n_functions)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                    "has both fp16 and branches or functions. Export it in fp32, and quantise that.");
  cast_ports(draft);
  return TRUE;
}
