#include "draft.h"

#include "base/error.h"

enum { ATTRIBUTE_INTEGER = 2, ATTRIBUTE_TEXT = 3 };
enum { VALUE_INFO_FIELD = 13, IR_VERSION_OF_OPSET_13 = 7 };

gpointer draft_keep(Draft *draft, gconstpointer data, gsize size)
{
  gpointer copy = g_memdup2(data, size);
  g_ptr_array_add(draft->memory, copy);
  return copy;
}

static GPtrArray *list_of(gconstpointer items, gsize count)
{
  return g_ptr_array_new_from_array((gpointer *)items, count, NULL, NULL, NULL);
}

static Operation *copy_operation(Draft *draft, const Operation *given)
{
  Operation *copy = draft_keep(draft, given, sizeof *given);
  copy->inputs = draft_keep(draft, given->inputs, given->n_inputs * sizeof(char *));
  copy->outputs = draft_keep(draft, given->outputs, given->n_outputs * sizeof(char *));
  copy->attributes = draft_keep(draft, given->attributes, given->n_attributes * sizeof(gpointer));
  return copy;
}

static void note_names(GHashTable *names, const Xpu__Pb__Graph *graph)
{
  for (gsize i = 0; i < graph->n_initializers; i++)
    g_hash_table_add(names, graph->initializers[i]->name);
  for (gsize i = 0; i < graph->n_inputs; i++)
    g_hash_table_add(names, graph->inputs[i]->name);
  for (gsize i = 0; i < graph->n_outputs; i++)
    g_hash_table_add(names, graph->outputs[i]->name);
  for (gsize i = 0; i < graph->n_nodes; i++) {
    const Operation *operation = graph->nodes[i];
    g_hash_table_add(names, operation->name);
    for (gsize j = 0; j < operation->n_inputs; j++)
      g_hash_table_add(names, operation->inputs[j]);
    for (gsize j = 0; j < operation->n_outputs; j++)
      g_hash_table_add(names, operation->outputs[j]);
  }
}

static Xpu__Pb__Graph graph_of(const Draft *draft)
{
  Xpu__Pb__Graph graph = *draft->onnx->model->graph;
  graph.nodes = (Operation **)draft->operations->pdata;
  graph.n_nodes = draft->operations->len;
  graph.initializers = (Xpu__Pb__Tensor **)draft->initializers->pdata;
  graph.n_initializers = draft->initializers->len;
  graph.inputs = (Xpu__Pb__Value **)draft->inputs->pdata;
  graph.n_inputs = draft->inputs->len;
  return graph;
}

static Draft *start_from(const XpuOnnx *onnx, const Xpu__Pb__Graph *graph)
{
  Draft *draft = g_new(Draft, 1);
  *draft = (Draft){.onnx = onnx,
                   .operations = g_ptr_array_new(),
                   .initializers = list_of(graph->initializers, graph->n_initializers),
                   .inputs = list_of(graph->inputs, graph->n_inputs),
                   .outputs = list_of(graph->outputs, graph->n_outputs),
                   .nested_names = g_hash_table_new(g_str_hash, g_str_equal),
                   .opset = onnx->opset,
                   .names = g_hash_table_new(g_str_hash, g_str_equal),
                   .memory = g_ptr_array_new_with_free_func(g_free)};
  for (gsize i = 0; i < graph->n_nodes; i++)
    g_ptr_array_add(draft->operations, copy_operation(draft, graph->nodes[i]));
  note_names(draft->names, graph);
  g_autoptr(GList) branches = g_hash_table_get_values(onnx->subgraphs);
  for (const GList *link = branches; link; link = link->next) {
    note_names(draft->names, link->data);
    note_names(draft->nested_names, link->data);
  }
  return draft;
}

static Xpu__Pb__Tensor *with_bytes(Draft *draft, const Xpu__Pb__Tensor *like, GBytes *bytes)
{
  Xpu__Pb__Tensor *copy = draft_keep(draft, like, sizeof *like);
  copy->n_float_data = copy->n_int32_data = copy->n_int64_data = copy->n_double_data = 0;
  copy->n_external_data = 0;
  copy->has_data_location = FALSE;
  copy->data_location = 0;
  copy->has_raw_data = TRUE;
  copy->raw_data.data = g_bytes_unref_to_data(bytes, &copy->raw_data.len);
  g_ptr_array_add(draft->memory, copy->raw_data.data);
  return copy;
}

/* The new file may go to another folder, and must not depend on the old one's data. */
static gboolean read_in(Draft *draft, Xpu__Pb__Tensor **tensor, GError **error)
{
  XpuType type;
  if (!*tensor || !xpu_external_holds(*tensor))
    return TRUE;
  if (!xpu_onnx_type((*tensor)->data_type, &type, error))
    return FALSE;
  gint64 size = xpu_type_info(type)->bytes;
  for (gsize i = 0; i < (*tensor)->n_dims; i++)
    size *= (*tensor)->dims[i];
  GBytes *bytes = xpu_external_read(draft->onnx->external, *tensor, size, error);
  if (bytes)
    *tensor = with_bytes(draft, *tensor, bytes);
  return bytes != NULL;
}

static gboolean has_external_attributes(Operation *const *operations, gsize count)
{
  for (gsize i = 0; i < count; i++)
    for (gsize j = 0; j < operations[i]->n_attributes; j++)
      if (operations[i]->attributes[j]->tensor && xpu_external_holds(operations[i]->attributes[j]->tensor))
        return TRUE;
  return FALSE;
}

static gboolean has_nested_external_data(const XpuOnnx *onnx)
{
  g_autoptr(GList) branches = g_hash_table_get_values(onnx->subgraphs);
  gboolean found = FALSE;
  for (const GList *link = branches; link; link = link->next) {
    const Xpu__Pb__Graph *graph = link->data;
    found |= has_external_attributes(graph->nodes, graph->n_nodes);
    for (gsize i = 0; i < graph->n_initializers; i++)
      found |= xpu_external_holds(graph->initializers[i]);
  }
  for (gsize i = 0; i < onnx->model->n_functions; i++)
    found |= has_external_attributes(onnx->model->functions[i]->nodes, onnx->model->functions[i]->n_nodes);
  return found;
}

/* An engine would let a caller replace these, and so could not treat them as weights. */
static void drop_initialised_inputs(Draft *draft)
{
  g_autoptr(GHashTable) initialised = g_hash_table_new(g_str_hash, g_str_equal);
  g_autoptr(GPtrArray) inputs = draft->inputs;
  for (guint i = 0; i < draft->initializers->len; i++)
    g_hash_table_add(initialised, ((Xpu__Pb__Tensor *)draft->initializers->pdata[i])->name);
  draft->inputs = g_ptr_array_new();
  for (guint i = 0; i < inputs->len; i++)
    if (!g_hash_table_contains(initialised, ((Xpu__Pb__Value *)inputs->pdata[i])->name))
      g_ptr_array_add(draft->inputs, inputs->pdata[i]);
}

Draft *draft_new(const XpuOnnx *onnx, GError **error)
{
  if (has_nested_external_data(onnx)) {
    xpu_fail(error, XPU_ERROR_UNSUPPORTED,
             "has external data in a branch or a function. Save it as one file, and quantise that.");
    return NULL;
  }
  g_autoptr(Draft) draft = start_from(onnx, onnx->model->graph);
  drop_initialised_inputs(draft);
  for (guint i = 0; i < draft->initializers->len; i++)
    if (!read_in(draft, (Xpu__Pb__Tensor **)&draft->initializers->pdata[i], error))
      return NULL;
  for (guint i = 0; i < draft->operations->len; i++) {
    Operation *operation = draft->operations->pdata[i];
    for (gsize j = 0; j < operation->n_attributes; j++) {
      operation->attributes[j] = draft_keep(draft, operation->attributes[j], sizeof(Xpu__Pb__Attribute));
      if (!read_in(draft, &operation->attributes[j]->tensor, error))
        return NULL;
    }
  }
  return g_steal_pointer(&draft);
}

Draft *draft_copy(const Draft *draft)
{
  Xpu__Pb__Graph graph = graph_of(draft);
  Draft *copy = start_from(draft->onnx, &graph);
  /* The file may still describe a tensor that is gone, so its name stays taken. */
  note_names(copy->names, draft->onnx->model->graph);
  copy->opset = draft->opset;
  copy->has_new_types = draft->has_new_types;
  return copy;
}

void draft_free(Draft *draft)
{
  if (!draft)
    return;
  g_ptr_array_unref(draft->operations);
  g_ptr_array_unref(draft->initializers);
  g_ptr_array_unref(draft->inputs);
  g_ptr_array_unref(draft->outputs);
  g_hash_table_unref(draft->nested_names);
  g_hash_table_unref(draft->names);
  g_ptr_array_unref(draft->memory);
  g_free(draft);
}

char *draft_name(Draft *draft, const char *stem, const char *suffix)
{
  char *name = g_strdup_printf("%s_%s", stem, suffix);
  for (guint number = g_hash_table_size(draft->names); g_hash_table_contains(draft->names, name); number++) {
    g_free(name);
    name = g_strdup_printf("%s_%s_%u", stem, suffix, number);
  }
  g_hash_table_add(draft->names, name);
  g_ptr_array_add(draft->memory, name);
  return name;
}

GPtrArray *draft_take_operations(Draft *draft)
{
  GPtrArray *operations = draft->operations;
  draft->operations = g_ptr_array_new();
  return operations;
}

void draft_set_input(Draft *draft, Operation *operation, guint index, const char *name)
{
  if (index >= operation->n_inputs) {
    char **inputs = g_new(char *, index + 1);
    for (gsize i = 0; i <= index; i++)
      inputs[i] = i < operation->n_inputs ? operation->inputs[i] : "";
    g_ptr_array_add(draft->memory, inputs);
    operation->inputs = inputs;
    operation->n_inputs = index + 1;
  }
  operation->inputs[index] = (char *)name;
}

Operation *draft_add(Draft *draft, const char *type, const char *output, ...)
{
  Operation *operation = draft_keep(draft, &(Operation)XPU__PB__NODE__INIT, sizeof *operation);
  operation->op_type = (char *)type;
  operation->name = draft_name(draft, output, type);
  operation->outputs = draft_keep(draft, &output, sizeof output);
  operation->n_outputs = 1;
  va_list args;
  va_start(args, output);
  for (const char *input; (input = va_arg(args, const char *));)
    draft_set_input(draft, operation, operation->n_inputs, input);
  va_end(args);
  g_ptr_array_add(draft->operations, operation);
  return operation;
}

Xpu__Pb__Tensor *draft_tensor(Draft *draft, const Xpu__Pb__Tensor *like, const XpuTensor *tensor)
{
  Xpu__Pb__Tensor *proto = with_bytes(draft, like, xpu_tensor_to_raw(tensor));
  XpuType type;
  proto->n_dims = tensor->shape.rank;
  proto->dims = draft_keep(draft, tensor->shape.dims, sizeof tensor->shape.dims);
  proto->has_data_type = TRUE;
  proto->data_type = ONNX_FLOAT;
  while (!xpu_onnx_type(proto->data_type, &type, NULL) || type != tensor->type)
    proto->data_type++;
  return proto;
}

char *draft_add_constant(Draft *draft, const char *stem, const char *suffix, const XpuTensor *tensor)
{
  Xpu__Pb__Tensor *proto = draft_tensor(draft, &(Xpu__Pb__Tensor)XPU__PB__TENSOR__INIT, tensor);
  proto->name = draft_name(draft, stem, suffix);
  g_ptr_array_add(draft->initializers, proto);
  return proto->name;
}

char *draft_add_scalar(Draft *draft, const char *stem, const char *suffix, XpuType type, double value)
{
  g_autoptr(XpuTensor) tensor = xpu_tensor_new(type, &(XpuShape){0});
  xpu_tensor_set(tensor, 0, value);
  return draft_add_constant(draft, stem, suffix, tensor);
}

gboolean operation_is(const Operation *operation, const char *type)
{
  return g_str_equal(operation->op_type, type) &&
         (!*operation->domain || g_str_equal(operation->domain, "ai.onnx"));
}

const Xpu__Pb__Attribute *operation_attribute(const Operation *operation, const char *name)
{
  for (gsize i = 0; i < operation->n_attributes; i++)
    if (g_str_equal(operation->attributes[i]->name, name))
      return operation->attributes[i];
  return NULL;
}

gint64 operation_integer(const Operation *operation, const char *name, gint64 fallback)
{
  const Xpu__Pb__Attribute *attribute = operation_attribute(operation, name);
  return attribute ? attribute->integer : fallback;
}

const char *operation_text(const Operation *operation, const char *name, const char *fallback)
{
  const Xpu__Pb__Attribute *attribute = operation_attribute(operation, name);
  return attribute ? attribute->text : fallback;
}

const Xpu__Pb__Attribute *operation_take(Operation *operation, const char *name)
{
  const Xpu__Pb__Attribute *taken = operation_attribute(operation, name);
  gsize left = 0;
  for (gsize i = 0; i < operation->n_attributes; i++)
    if (operation->attributes[i] != taken)
      operation->attributes[left++] = operation->attributes[i];
  operation->n_attributes = left;
  return taken;
}

void draft_set_attribute(Draft *draft, Operation *operation, const Xpu__Pb__Attribute *attribute)
{
  operation_take(operation, attribute->name);
  Xpu__Pb__Attribute **list = g_new(Xpu__Pb__Attribute *, operation->n_attributes + 1);
  g_ptr_array_add(draft->memory, list);
  for (gsize i = 0; i < operation->n_attributes; i++)
    list[i] = operation->attributes[i];
  list[operation->n_attributes++] = draft_keep(draft, attribute, sizeof *attribute);
  operation->attributes = list;
}

void draft_set_integer(Draft *draft, Operation *operation, const char *name, gint64 value)
{
  Xpu__Pb__Attribute attribute = XPU__PB__ATTRIBUTE__INIT;
  attribute.name = (char *)name;
  attribute.has_type = attribute.has_integer = TRUE;
  attribute.type = ATTRIBUTE_INTEGER;
  attribute.integer = value;
  draft_set_attribute(draft, operation, &attribute);
}

void draft_set_text(Draft *draft, Operation *operation, const char *name, const char *text)
{
  Xpu__Pb__Attribute attribute = XPU__PB__ATTRIBUTE__INIT;
  attribute.name = (char *)name;
  attribute.has_type = TRUE;
  attribute.type = ATTRIBUTE_TEXT;
  attribute.text = (char *)text;
  draft_set_attribute(draft, operation, &attribute);
}

static void note_reads(GHashTable *read, const Operation *operation)
{
  for (gsize i = 0; i < operation->n_inputs; i++)
    g_hash_table_add(read, operation->inputs[i]);
}

void draft_prune(Draft *draft)
{
  g_autoptr(GHashTable) read = g_hash_table_new(g_str_hash, g_str_equal);
  g_autoptr(GPtrArray) operations = draft_take_operations(draft), initializers = draft->initializers;
  for (guint i = 0; i < draft->outputs->len; i++)
    g_hash_table_add(read, ((Xpu__Pb__Value *)draft->outputs->pdata[i])->name);
  for (guint i = operations->len; i-- > 0;) {
    const Operation *operation = operations->pdata[i];
    gboolean is_needed = FALSE;
    for (gsize j = 0; j < operation->n_outputs; j++)
      is_needed |= g_hash_table_contains(read, operation->outputs[j]) ||
                   g_hash_table_contains(draft->nested_names, operation->outputs[j]);
    if (is_needed)
      note_reads(read, operation);
    else
      operations->pdata[i] = NULL;
  }
  for (guint i = 0; i < operations->len; i++)
    if (operations->pdata[i])
      g_ptr_array_add(draft->operations, operations->pdata[i]);
  draft->initializers = g_ptr_array_new();
  for (guint i = 0; i < initializers->len; i++) {
    Xpu__Pb__Tensor *tensor = initializers->pdata[i];
    if (g_hash_table_contains(read, tensor->name) || g_hash_table_contains(draft->nested_names, tensor->name))
      g_ptr_array_add(draft->initializers, tensor);
  }
}

static void drop_field(Draft *draft, ProtobufCMessage *message, guint32 tag)
{
  const ProtobufCMessageUnknownField *fields = message->unknown_fields;
  guint count = message->n_unknown_fields;
  message->unknown_fields = draft_keep(draft, fields, count * sizeof *fields);
  message->n_unknown_fields = 0;
  for (guint i = 0; i < count; i++)
    if (fields[i].tag != tag)
      message->unknown_fields[message->n_unknown_fields++] = fields[i];
}

GBytes *draft_pack(Draft *draft, GError **error)
{
  Xpu__Pb__Graph graph = graph_of(draft);
  Xpu__Pb__Model model = *draft->onnx->model;
  model.graph = &graph;
  model.has_ir_version = TRUE;
  model.ir_version = MAX(model.ir_version, IR_VERSION_OF_OPSET_13);
  model.opsets = draft_keep(draft, model.opsets, model.n_opsets * sizeof(gpointer));
  for (gsize i = 0; i < model.n_opsets; i++) {
    model.opsets[i] = draft_keep(draft, model.opsets[i], sizeof(Xpu__Pb__Opset));
    if (xpu_onnx_opset(&model.opsets[i], 1, 0))
      model.opsets[i]->version = draft->opset;
  }
  if (draft->has_new_types)
    drop_field(draft, &graph.base, VALUE_INFO_FIELD);
  gsize size = xpu__pb__model__get_packed_size(&model);
  if (size >= XPU_MAX_FILE_BYTES) {
    xpu_fail(error, XPU_ERROR_UNSUPPORTED,
             "would still be larger than the 2 GiB that one ONNX file can hold. Use a smaller model.");
    return NULL;
  }
  guint8 *data = g_malloc(size);
  return g_bytes_new_take(data, xpu__pb__model__pack(&model, data));
}
