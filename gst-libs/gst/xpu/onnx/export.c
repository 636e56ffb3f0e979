/* Writes the parsed file out again for another engine, as one file with fixed input shapes.
 *
 * That engine is never given the user's own file. It would open whatever the tensors name, and not all
 * versions keep to the model's folder. So all data is read here, and a field that could hide a tensor from
 * our schema is refused. */
#include "base/error.h"
#include "onnx/guards.h"

/* Before 4, every initialiser is an input, which cannot be folded. After 10 come only new types, and older
 * engines refuse the number alone. */
enum { FIRST_IR = 4, LAST_IR = 10 };

/* The numbers of fields that our schema lacks. */
enum { GRAPH_VALUE_INFO = 13, GRAPH_SPARSE_INITIALIZER = 15, MODEL_TRAINING_INFO = 20 };
static const guint32 ATTRIBUTE_LISTS_AND_SPARSE[] = {10, 11, 22, 23};

/* The copy shares all that it does not change with the parsed file. */
typedef struct {
  const XpuOnnx *onnx;
  GHashTable *divisions;
  GPtrArray *memory, *blobs; /* of the copy: for g_free(), and GBytes */
  gint64 external_bytes;
  GError *error;
} Writer;

static gpointer keep(Writer *self, gconstpointer data, gsize size)
{
  gpointer copy = g_memdup2(data, size);
  g_ptr_array_add(self->memory, copy);
  return copy;
}

#define COPY(self, message) keep(self, message, sizeof *(message))

/* With room for @more. */
static gpointer copy_list(Writer *self, gconstpointer list, gsize count, gsize more)
{
  gpointer *copy = g_new0(gpointer, count + more + 1);
  g_ptr_array_add(self->memory, copy);
  return count ? memcpy(copy, list, count * sizeof *copy) : copy;
}

static ProtobufCBinaryData keep_bytes(Writer *self, GBytes *bytes)
{
  g_ptr_array_add(self->blobs, bytes);
  return (ProtobufCBinaryData){g_bytes_get_size(bytes), (guint8 *)g_bytes_get_data(bytes, NULL)};
}

static void refuse(Writer *self, const char *what)
{
  if (!self->error)
    xpu_fail(&self->error, XPU_ERROR_UNSUPPORTED, "%s", what);
}

static void refuse_size(Writer *self)
{
  refuse(self, "is larger, with its external data, than the limit of 2 GiB for ONNX Runtime");
}

static GBytes *pack(Writer *self, const ProtobufCMessage *message)
{
  gsize size = protobuf_c_message_get_packed_size(message);
  guint8 *data = size < XPU_MAX_FILE_BYTES ? g_try_malloc(size + 1) : NULL;
  if (size >= XPU_MAX_FILE_BYTES)
    refuse_size(self);
  else if (!data)
    refuse(self, "needs more memory than the process can have");
  return g_bytes_new_take(data, data ? protobuf_c_message_pack(message, data) : 0);
}

static gboolean has_field(const ProtobufCMessage *message, guint32 number)
{
  for (guint i = 0; i < message->n_unknown_fields; i++)
    if (message->unknown_fields[i].tag == number)
      return TRUE;
  return FALSE;
}

static void drop_field(Writer *self, ProtobufCMessage *copy, guint32 number)
{
  ProtobufCMessageUnknownField *fields =
      keep(self, copy->unknown_fields, copy->n_unknown_fields * sizeof *fields);
  guint count = 0;
  for (guint i = 0; i < copy->n_unknown_fields; i++)
    if (fields[i].tag != number)
      fields[count++] = fields[i];
  copy->unknown_fields = fields;
  copy->n_unknown_fields = count;
}

/* By ONNX's number for each type, those that the importer lacks included. -1 for an impossible tensor. */
static gint64 count_bytes(const Xpu__Pb__Tensor *tensor)
{
  static const guint8 BITS[] = {0,  32, 8,   8,  16, 16, 32, 64, 0, 8, 16, 64, 32,
                                64, 64, 128, 16, 8,  8,  8,  8,  4, 4, 4,  8};
  gint64 bits = (guint)tensor->data_type < G_N_ELEMENTS(BITS) ? BITS[tensor->data_type] : 0;
  if (!bits)
    return -1;
  for (gsize i = 0; i < tensor->n_dims; i++)
    if (tensor->dims[i] < 0 || __builtin_mul_overflow(bits, tensor->dims[i], &bits))
      return -1;
  return bits / 8 + (bits % 8 != 0);
}

static Xpu__Pb__Tensor *copy_tensor(Writer *self, Xpu__Pb__Tensor *tensor)
{
  if (!tensor || self->error)
    return tensor;
  Xpu__Pb__Tensor *copy = COPY(self, tensor);
  copy->has_data_location = FALSE;
  copy->n_external_data = 0;
  if (!xpu_external_holds(tensor))
    return copy;
  gint64 size = count_bytes(tensor);
  GBytes *data = NULL;
  if (size < 0)
    xpu_fail(&self->error, XPU_ERROR_INVALID, "has an impossible type or shape");
  else if ((self->external_bytes += size) >= XPU_MAX_FILE_BYTES)
    refuse_size(self);
  else
    data = xpu_external_read(self->onnx->external, tensor, size, &self->error);
  copy->has_raw_data = TRUE;
  if (data)
    copy->raw_data = keep_bytes(self, data);
  else if (self->external_bytes < XPU_MAX_FILE_BYTES)
    g_prefix_error(&self->error, "tensor \"%s\" ", tensor->name);
  return copy;
}

static Xpu__Pb__Graph *copy_graph(Writer *self, const Xpu__Pb__Graph *graph, gsize more_initializers);

static Xpu__Pb__Attribute **copy_attributes(Writer *self, Xpu__Pb__Attribute **attributes, gsize count)
{
  Xpu__Pb__Attribute **copies = copy_list(self, attributes, count, 0);
  for (gsize i = 0; i < count && !self->error; i++) {
    for (guint j = 0; j < G_N_ELEMENTS(ATTRIBUTE_LISTS_AND_SPARSE); j++)
      if (has_field(&attributes[i]->base, ATTRIBUTE_LISTS_AND_SPARSE[j]))
        refuse(
            self,
            "has an attribute with a sparse tensor, or a list of tensors or graphs, which is not supported");
    if (!attributes[i]->tensor && !attributes[i]->graph.len)
      continue;
    Xpu__Pb__Attribute *copy = copies[i] = COPY(self, attributes[i]);
    const Xpu__Pb__Graph *graph = g_hash_table_lookup(self->onnx->subgraphs, copy->graph.data);
    copy->tensor = copy_tensor(self, copy->tensor);
    if (graph)
      copy->graph = keep_bytes(self, pack(self, &copy_graph(self, graph, 0)->base));
    else if (copy->graph.len && !self->error)
      xpu_fail(&self->error, XPU_ERROR_INVALID, "has a damaged branch. Download or export it again.");
  }
  return copies;
}

/* Their guards add to *@count. */
static Xpu__Pb__Node **copy_nodes(Writer *self, Xpu__Pb__Node **nodes, gsize *count)
{
  g_autoptr(GPtrArray) copies = g_ptr_array_new();
  for (gsize i = 0; i < *count && !self->error; i++) {
    if (g_str_equal(nodes[i]->op_type, "EPContext")) /* which holds native code, or names a file of it */
      refuse(self, "was compiled by a provider already. Give the model that it was compiled from.");
    Xpu__Pb__Node *copy = COPY(self, nodes[i]);
    copy->attributes = copy_attributes(self, copy->attributes, copy->n_attributes);
    if (!self->error)
      xpu_onnx_guard(copy, self->divisions, copies, self->memory, &self->error);
    g_ptr_array_add(copies, copy);
  }
  *count = copies->len;
  return copy_list(self, copies->pdata, copies->len, 0);
}

/* The shapes that a file notes are those that it was traced with, and an engine would fold them in. */
static Xpu__Pb__Graph *copy_graph(Writer *self, const Xpu__Pb__Graph *graph, gsize more_initializers)
{
  Xpu__Pb__Graph *copy = COPY(self, graph);
  if (has_field(&graph->base, GRAPH_SPARSE_INITIALIZER))
    refuse(self, "has sparse tensors, which are not supported");
  drop_field(self, &copy->base, GRAPH_VALUE_INFO);
  copy->nodes = copy_nodes(self, graph->nodes, &copy->n_nodes);
  copy->initializers = copy_list(self, graph->initializers, graph->n_initializers, more_initializers);
  for (gsize i = 0; i < graph->n_initializers; i++)
    copy->initializers[i] = copy_tensor(self, graph->initializers[i]);
  return copy;
}

static Xpu__Pb__Value *new_value(Writer *self, const char *name)
{
  Xpu__Pb__Value value = XPU__PB__VALUE__INIT;
  value.name = (char *)name;
  return COPY(self, &value);
}

static Xpu__Pb__Value *new_input(Writer *self, const XpuOnnxInput *input, const XpuShape *shape)
{
  Xpu__Pb__Shape dims = XPU__PB__SHAPE__INIT;
  Xpu__Pb__TensorType tensor = XPU__PB__TENSOR_TYPE__INIT;
  Xpu__Pb__Type type = XPU__PB__TYPE__INIT;
  dims.dims = copy_list(self, NULL, 0, shape->rank);
  for (int i = 0; i < shape->rank; i++) {
    Xpu__Pb__Dimension dimension = XPU__PB__DIMENSION__INIT;
    dimension.has_value = TRUE;
    dimension.value = shape->dims[i];
    dims.dims[dims.n_dims++] = COPY(self, &dimension);
  }
  tensor.has_data_type = TRUE;
  tensor.data_type = xpu_onnx_data_type(input->type);
  tensor.shape = COPY(self, &dims);
  type.tensor = COPY(self, &tensor);
  Xpu__Pb__Value *value = new_value(self, input->name);
  value->type = COPY(self, &type);
  return value;
}

static Xpu__Pb__Tensor *new_constant(Writer *self, const char *name, const XpuTensor *value)
{
  Xpu__Pb__Tensor tensor = XPU__PB__TENSOR__INIT;
  tensor.name = (char *)name;
  tensor.n_dims = value->shape.rank;
  tensor.dims = (gint64 *)value->shape.dims;
  tensor.has_data_type = tensor.has_raw_data = TRUE;
  tensor.data_type = xpu_onnx_data_type(value->type);
  tensor.raw_data = keep_bytes(self, xpu_tensor_to_raw(value));
  return COPY(self, &tensor);
}

/* It keeps its type, which the engine cannot always infer. */
static Xpu__Pb__Value *open_shape(Writer *self, Xpu__Pb__Value *value)
{
  if (!value->type || !value->type->tensor)
    return value;
  Xpu__Pb__Value *copy = COPY(self, value);
  copy->type = COPY(self, value->type);
  copy->type->tensor = COPY(self, value->type->tensor);
  copy->type->tensor->shape = NULL;
  return copy;
}

/* How many of the first nodes it takes to compute the values of these @names. */
static gsize count_needed(const Xpu__Pb__Graph *graph, const GPtrArray *names)
{
  g_autoptr(GHashTable) wanted = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < names->len; i++)
    g_hash_table_add(wanted, names->pdata[i]);
  for (gsize i = graph->n_nodes; i-- > 0;)
    for (gsize j = 0; j < graph->nodes[i]->n_outputs; j++)
      if (g_hash_table_contains(wanted, graph->nodes[i]->outputs[j]))
        return i + 1;
  return 0;
}

static Xpu__Pb__Graph *copy_main_graph(Writer *self, const XpuOnnxExport *export)
{
  const GArray *inputs = self->onnx->inputs;
  Xpu__Pb__Graph needed = *self->onnx->model->graph;
  if (export->outputs)
    needed.n_nodes = count_needed(&needed, export->outputs);
  Xpu__Pb__Graph *graph = copy_graph(self, &needed, inputs->len);
  graph->inputs = copy_list(self, NULL, 0, inputs->len);
  graph->n_inputs = 0;
  for (guint i = 0; i < inputs->len; i++) {
    const XpuOnnxInput *input = &g_array_index(inputs, XpuOnnxInput, i);
    if (export->constants && export->constants[i])
      graph->initializers[graph->n_initializers++] = new_constant(self, input->name, export->constants[i]);
    else
      graph->inputs[graph->n_inputs++] = new_input(self, input, &export->shapes[i]);
  }
  if (export->outputs) {
    graph->n_outputs = export->outputs->len;
    graph->outputs = copy_list(self, NULL, 0, graph->n_outputs);
  } else {
    graph->outputs = copy_list(self, graph->outputs, graph->n_outputs, 0);
  }
  for (gsize i = 0; i < graph->n_outputs; i++)
    graph->outputs[i] =
        export->outputs ? new_value(self, export->outputs->pdata[i]) : open_shape(self, graph->outputs[i]);
  return graph;
}

GBytes *xpu_onnx_export(const XpuOnnx *onnx, const XpuOnnxExport *export, GError **error)
{
  g_autoptr(GPtrArray) memory = g_ptr_array_new_with_free_func(g_free);
  g_autoptr(GPtrArray) blobs = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
  Writer self = {.onnx = onnx, .divisions = export->divisions, .memory = memory, .blobs = blobs};
  Xpu__Pb__Model model = *onnx->model;
  drop_field(&self, &model.base, MODEL_TRAINING_INFO);
  model.has_ir_version = TRUE;
  model.ir_version = CLAMP(model.ir_version, FIRST_IR, LAST_IR);
  model.graph = copy_main_graph(&self, export);
  model.functions = copy_list(&self, model.functions, model.n_functions, 0);
  for (gsize i = 0; i < model.n_functions; i++) {
    Xpu__Pb__Function *function = model.functions[i] = COPY(&self, model.functions[i]);
    function->nodes = copy_nodes(&self, function->nodes, &function->n_nodes);
    function->defaults = copy_attributes(&self, function->defaults, function->n_defaults);
  }
  g_autoptr(GBytes) bytes = self.error ? NULL : pack(&self, &model.base);
  if (!self.error)
    return g_steal_pointer(&bytes);
  g_propagate_error(error, self.error);
  return NULL;
}
