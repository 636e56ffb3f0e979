#include "onnx/file.h"

#include "base/file.h"
#include "base/signature.h"
#include "onnx/operator.h"
#include "onnx/parse.h"

/* A later opset may give an operator a meaning that is not known here. */
enum { FIRST_OPSET = 6, LAST_OPSET = 26 };

const char *xpu_onnx_proto_name(const Xpu__Pb__Node *node)
{
  const char *name = node->name;
  for (gsize i = 0; !*name && i < node->n_outputs; i++)
    name = node->outputs[i];
  return name;
}

static gboolean is_default_domain(const char *domain)
{
  return !*domain || g_str_equal(domain, "ai.onnx");
}

gint64 xpu_onnx_opset(Xpu__Pb__Opset *const *opsets, gsize count, gint64 fallback)
{
  for (gsize i = 0; i < count; i++)
    if (is_default_domain(opsets[i]->domain))
      return opsets[i]->version;
  return fallback;
}

/* An older opset will do for a model of operators that meant the same from opset 1 to FIRST_OPSET. */
static gboolean has_only_unchanged_operators(const XpuOnnx *onnx)
{
  static const char NAMES[] =
      "And ArgMax ArgMin AveragePool Constant Conv ConvTranspose DepthToSpace Equal Flatten Gather "
      "GlobalAveragePool GlobalMaxPool Greater Hardmax Identity LRN Less LogSoftmax LpNormalization "
      "MatMul MaxPool Not Or Pow ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean "
      "ReduceMin ReduceProd ReduceSum ReduceSumSquare Shape Size Slice Softmax Softplus Softsign "
      "SpaceToDepth Squeeze TopK Transpose Unsqueeze Xor";
  g_auto(GStrv) unchanged = g_strsplit(NAMES, " ", 0);
  const Xpu__Pb__Graph *graph = onnx->model->graph;
  gboolean is_unchanged = onnx->opset > 0 && onnx->opset < FIRST_OPSET;
  for (gsize i = 0; is_unchanged && i < graph->n_nodes; i++)
    is_unchanged = g_strv_contains((const char *const *)unchanged, graph->nodes[i]->op_type);
  return is_unchanged;
}

static gboolean check_opset(const XpuOnnx *onnx, GError **error)
{
  if ((onnx->opset >= FIRST_OPSET && onnx->opset <= LAST_OPSET) || (onnx->model->n_opsets && !onnx->opset) ||
      has_only_unchanged_operators(onnx))
    return TRUE;
  if (!onnx->opset)
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "names no opset: it is incomplete. Download or export it again.");
  return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                  "uses opset %" G_GINT64_FORMAT ". Export it with one from %d to %d.", onnx->opset,
                  FIRST_OPSET, LAST_OPSET);
}

char *xpu_onnx_operator_name(const Xpu__Pb__Node *node)
{
  return is_default_domain(node->domain) ? g_strdup(node->op_type)
                                         : g_strjoin(".", node->domain, node->op_type, NULL);
}

static char *function_key(const char *domain, const char *name, const char *overload)
{
  return g_strjoin("\n", is_default_domain(domain) ? "" : domain, name, overload, NULL);
}

const Xpu__Pb__Function *xpu_onnx_function(const XpuOnnx *onnx, const Xpu__Pb__Node *node)
{
  g_autofree char *key = function_key(node->domain, node->op_type, node->overload);
  return g_hash_table_lookup(onnx->functions, key);
}

static void read_functions(XpuOnnx *onnx)
{
  for (gsize i = 0; i < onnx->model->n_functions; i++) {
    Xpu__Pb__Function *function = onnx->model->functions[i];
    g_hash_table_insert(onnx->functions, function_key(function->domain, function->name, function->overload),
                        function);
  }
}

gboolean xpu_onnx_refuse_operator(const Xpu__Pb__Node *node, GError **error)
{
  g_autofree char *name = xpu_onnx_operator_name(node);
  return xpu_fail(
      error, XPU_ERROR_UNSUPPORTED, "node \"%s\" uses %s, which is not supported. %s",
      xpu_onnx_proto_name(node), name,
      g_str_equal(node->domain, "com.microsoft.nchwc")
          ? "ONNX Runtime made it for one processor: have it save the model at ORT_ENABLE_EXTENDED or below."
          : "Export the model without it.");
}

static void add_loop_body(const XpuOnnx *onnx, const Xpu__Pb__Node *loop, GPtrArray *nodes)
{
  for (gsize i = 0; i < loop->n_attributes; i++) {
    const Xpu__Pb__Graph *body = g_hash_table_lookup(onnx->subgraphs, loop->attributes[i]->graph.data);
    for (gsize j = 0; body && j < body->n_nodes; j++)
      g_ptr_array_add(nodes, body->nodes[j]);
  }
}

/* Names every operator that is missing, in the graph, its loops and the functions that it calls. The branches
 * of an If wait until it is known which is taken. */
static gboolean check_operators(const XpuOnnx *onnx, GError **error)
{
  g_autoptr(GPtrArray) nodes = g_ptr_array_new_from_array((gpointer *)onnx->model->graph->nodes,
                                                          onnx->model->graph->n_nodes, NULL, NULL, NULL);
  g_autoptr(GHashTable) called = g_hash_table_new(NULL, NULL);
  g_autoptr(GHashTable) missing = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr(GString) others = g_string_new(NULL);
  g_autoptr(GError) first = NULL;
  for (guint i = 0; i < nodes->len; i++) {
    g_autofree char *name = xpu_onnx_operator_name(nodes->pdata[i]);
    const Xpu__Pb__Function *function = xpu_onnx_function(onnx, nodes->pdata[i]);
    if (g_str_equal(name, "Loop"))
      add_loop_body(onnx, nodes->pdata[i], nodes);
    if (xpu_operator_find(name) || (function && !g_hash_table_add(called, (gpointer)function)))
      continue;
    for (gsize j = 0; function && j < function->n_nodes; j++)
      g_ptr_array_add(nodes, function->nodes[j]);
    if (function || !g_hash_table_add(missing, g_strdup(name)))
      continue;
    if (first)
      g_string_append_printf(others, "%s%s", others->len ? ", " : " Not supported either: ", name);
    else
      xpu_onnx_refuse_operator(nodes->pdata[i], &first);
  }
  return !first || xpu_fail(error, XPU_ERROR_UNSUPPORTED, "%s%s%s", first->message, others->str,
                            others->len ? "." : "");
}

static gboolean read_input(const Xpu__Pb__Value *value, XpuOnnxInput *input, GError **error)
{
  const Xpu__Pb__TensorType *type = value->type ? value->type->tensor : NULL;
  if (!type)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "is not a tensor");
  if (type->shape && type->shape->n_dims > XPU_MAX_RANK)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "has more than %d dimensions", XPU_MAX_RANK);
  input->name = value->name;
  input->shape.rank = type->shape ? (int)type->shape->n_dims : -1;
  for (int i = 0; i < input->shape.rank; i++)
    input->shape.dims[i] = type->shape->dims[i]->has_value ? MAX(type->shape->dims[i]->value, -1) : -1;
  return xpu_onnx_type(type->data_type, &input->type, error);
}

static gboolean read_inputs(XpuOnnx *onnx, GError **error)
{
  const Xpu__Pb__Graph *graph = onnx->model->graph;
  g_autoptr(GHashTable) initialised = g_hash_table_new(g_str_hash, g_str_equal);
  for (gsize i = 0; i < graph->n_initializers; i++)
    g_hash_table_add(initialised, graph->initializers[i]->name);
  for (gsize i = 0; i < graph->n_inputs; i++) {
    XpuOnnxInput input = {0};
    if (g_hash_table_contains(initialised, graph->inputs[i]->name))
      continue;
    if (!read_input(graph->inputs[i], &input, error)) {
      g_prefix_error(error, "input \"%s\" ", graph->inputs[i]->name);
      return FALSE;
    }
    g_array_append_val(onnx->inputs, input);
  }
  return TRUE;
}

typedef struct {
  XpuOnnx *onnx;
  XpuParser parser;
  gboolean is_too_deep;
} Survey;

static void survey_graph(Survey *survey, const Xpu__Pb__Graph *graph, int depth);

static void survey_attributes(Survey *survey, Xpu__Pb__Attribute *const *attributes, gsize count, int depth)
{
  for (gsize i = 0; i < count; i++) {
    const ProtobufCBinaryData *bytes = &attributes[i]->graph;
    if (attributes[i]->tensor)
      xpu_external_note(survey->onnx->external, attributes[i]->tensor);
    survey->is_too_deep |= bytes->len && depth == XPU_MAX_NESTING;
    Xpu__Pb__Graph *graph =
        survey->is_too_deep
            ? NULL
            : xpu_parser_unpack(&survey->parser, &xpu__pb__graph__descriptor, bytes->data, bytes->len);
    if (!graph)
      continue;
    g_hash_table_insert(survey->onnx->subgraphs, bytes->data, graph);
    survey_graph(survey, graph, depth + 1);
  }
}

static void survey_nodes(Survey *survey, Xpu__Pb__Node *const *nodes, gsize count, int depth)
{
  for (gsize i = 0; i < count; i++) {
    survey->onnx->has_loop |= g_str_equal(nodes[i]->op_type, "Loop");
    survey_attributes(survey, nodes[i]->attributes, nodes[i]->n_attributes, depth);
  }
}

static void survey_graph(Survey *survey, const Xpu__Pb__Graph *graph, int depth)
{
  for (gsize i = 0; i < graph->n_initializers; i++)
    xpu_external_note(survey->onnx->external, graph->initializers[i]);
  survey_nodes(survey, graph->nodes, graph->n_nodes, depth);
}

/* Parses the model and its subgraphs, and notes every file of external data. */
static gboolean parse(XpuOnnx *onnx, const XpuFile *file, GError **error)
{
  g_autoptr(GBytes) start = xpu_file_read_start(file, error);
  g_autoptr(GBytes) bytes = start && xpu_signature_check_model(start, error)
                                ? xpu_file_read_all(file, XPU_MAX_FILE_BYTES, error)
                                : NULL;
  if (!bytes)
    return FALSE;
  const guint8 *data = g_bytes_get_data(bytes, NULL);
  Survey survey = {onnx, xpu_parser_for(file->size)};
  const Xpu__Pb__Model *model = onnx->model =
      xpu_parser_unpack(&survey.parser, &xpu__pb__model__descriptor, data, file->size);
  if (!xpu_parser_check(&survey.parser, error))
    return FALSE;
  if (!model || !model->graph || !model->graph->n_outputs)
    return xpu_fail(error, XPU_ERROR_INVALID, "%s",
                    !file->size     ? "is empty"
                    : *data == 0x08 ? "is a damaged or incomplete ONNX model. Download or export it again."
                                    : "is not an ONNX model");
  survey_graph(&survey, model->graph, 0);
  for (gsize i = 0; i < model->n_functions; i++) {
    survey_attributes(&survey, model->functions[i]->defaults, model->functions[i]->n_defaults, 0);
    survey_nodes(&survey, model->functions[i]->nodes, model->functions[i]->n_nodes, 0);
  }
  if (survey.is_too_deep)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "nests branches deeper than the limit of %d",
                    XPU_MAX_NESTING);
  return xpu_parser_check(&survey.parser, error);
}

static gboolean identify(XpuOnnx *onnx, const XpuFile *file, GError **error)
{
  onnx->identity = g_strconcat(file->identity, "\n", xpu_external_identity(onnx->external), NULL);
  onnx->file_bytes = file->size + xpu_external_bytes(onnx->external);
  return onnx->file_bytes <= XPU_MAX_MODEL_BYTES ||
         xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                  "is larger, with its external data, than the limit of %" G_GINT64_FORMAT " GiB",
                  XPU_MAX_MODEL_BYTES / XPU_GIB);
}

XpuOnnx *xpu_onnx_read(const char *path, GError **error)
{
  g_auto(XpuFile) file;
  if (!xpu_file_open(&file, path, error))
    return NULL;
  g_autoptr(XpuOnnx) onnx = g_new0(XpuOnnx, 1);
  onnx->external = xpu_external_new(path);
  onnx->subgraphs = g_hash_table_new_full(NULL, NULL, NULL, xpu_parser_free_message);
  onnx->inputs = g_array_new(FALSE, FALSE, sizeof(XpuOnnxInput));
  onnx->functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  if (!parse(onnx, &file, error) || !identify(onnx, &file, error))
    return NULL;
  read_functions(onnx);
  onnx->opset = xpu_onnx_opset(onnx->model->opsets, onnx->model->n_opsets, 0);
  if ((!onnx->opset && !check_opset(onnx, error)) || !read_inputs(onnx, error))
    return NULL;
  return g_steal_pointer(&onnx);
}

gboolean xpu_onnx_check_support(const XpuOnnx *onnx, GError **error)
{
  return check_opset(onnx, error) && check_operators(onnx, error);
}

XpuOnnx *xpu_onnx_open(const char *path, GError **error)
{
  g_autoptr(XpuOnnx) onnx = xpu_onnx_read(path, error);
  return onnx && xpu_onnx_check_support(onnx, error) ? g_steal_pointer(&onnx) : NULL;
}

void xpu_onnx_free(XpuOnnx *onnx)
{
  if (!onnx)
    return;
  xpu_parser_free_message(onnx->model);
  xpu_external_free(onnx->external);
  g_hash_table_unref(onnx->subgraphs);
  g_array_unref(onnx->inputs);
  g_hash_table_unref(onnx->functions);
  g_free(onnx->identity);
  g_free(onnx);
}

const char *xpu_onnx_identity(const XpuOnnx *onnx)
{
  return onnx->identity;
}

const XpuOnnxInput *xpu_onnx_inputs(const XpuOnnx *onnx, guint *n_inputs)
{
  *n_inputs = onnx->inputs->len;
  return (const XpuOnnxInput *)onnx->inputs->data;
}

gboolean xpu_onnx_has_loop(const XpuOnnx *onnx)
{
  return onnx->has_loop;
}

void xpu_onnx_leave_open(XpuOnnx *onnx, guint input, int axis)
{
  g_array_index(onnx->inputs, XpuOnnxInput, input).shape.dims[axis] = -1;
}

const char *xpu_onnx_metadata(const XpuOnnx *onnx, const char *key)
{
  for (gsize i = 0; i < onnx->model->n_metadata; i++)
    if (g_str_equal(onnx->model->metadata[i]->key, key))
      return onnx->model->metadata[i]->value;
  return NULL;
}
