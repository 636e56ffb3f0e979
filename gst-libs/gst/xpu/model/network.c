#include "model/network.h"

#include "ir/build.h"
#include "model/delegate.h"

struct XpuNetwork {
  char *path;
  XpuOnnx *onnx;
  XpuIr *ir;
  XpuNetworkOrigin *origin;
  XpuOnnxRisks risks;
};

/* A file may hold any bytes as a name, and a message must be text. */
static void name_file(const char *path, GError **error)
{
  if (!error || !*error)
    return;
  g_prefix_error(error, "%s: ", path);
  g_autofree char *message = (*error)->message;
  (*error)->message = g_utf8_make_valid(message, -1);
}

gboolean xpu_network_fail(const XpuNetwork *network, GError **error, const char *format, ...)
{
  va_list args;
  va_start(args, format);
  g_propagate_error(error, g_error_new_valist(XPU_ERROR, XPU_ERROR_UNSUPPORTED, format, args));
  va_end(args);
  name_file(network->path, error);
  return FALSE;
}

static void suggest_cpu(GError **error)
{
  if (!error || !*error || !xpu_onnx_is_lack(*error))
    return;
  g_autofree char *message = (*error)->message;
  (*error)->message = g_strconcat(message, g_str_has_suffix(message, ".") ? "" : ".",
                                  " With device=cpu, ONNX Runtime may run it as it is.", NULL);
}

XpuNetwork *xpu_network_open(const char *path, GError **error)
{
  return xpu_network_open_for(path, NULL, error);
}

XpuNetwork *xpu_network_open_for(const char *path, XpuProvider *provider, GError **error)
{
  XpuOnnx *onnx = xpu_onnx_read(path, error);
  if (onnx && !provider && !xpu_onnx_check_support(onnx, error)) {
    suggest_cpu(error);
    g_clear_pointer(&onnx, xpu_onnx_free);
  }
  name_file(path, error);
  if (!onnx)
    return NULL;
  XpuNetwork network = {.path = g_strdup(path),
                        .onnx = onnx,
                        .origin = xpu_network_origin_new(path, xpu_onnx_identity(onnx), provider)};
  return g_memdup2(&network, sizeof network);
}

static gboolean repeat_edit(XpuNetwork *network, const XpuEdit *edit, GError **error)
{
  switch (edit->kind) {
  case XPU_EDIT_LEAVE_OPEN: xpu_network_leave_open(network, edit->number, edit->place); break;
  case XPU_EDIT_MOVE_OUTPUT: xpu_network_move_output(network, edit->number, edit->place); break;
  case XPU_EDIT_SPECIALISE:
    return xpu_network_specialise(network, (XpuShape *)edit->list->data,
                                  edit->values ? (XpuTensor **)edit->values->pdata : NULL, error);
  case XPU_EDIT_FIX_INPUTS:
    xpu_network_fix_inputs(network, (XpuTensor **)edit->values->pdata, edit->number);
    break;
  case XPU_EDIT_BOUND_INPUT: xpu_network_bound_input(network, edit->number); break;
  case XPU_EDIT_APPEND_SOFTMAX: xpu_network_append_softmax(network, edit->number); break;
  case XPU_EDIT_KEEP_NODES: xpu_network_keep_nodes(network, edit->list); break;
  case XPU_EDIT_BATCH: return xpu_network_batch(network, edit->number, error);
  }
  return TRUE;
}

static XpuNetwork *reopen_for(const XpuNetworkOrigin *origin, XpuProvider *provider, GError **error)
{
  g_autoptr(XpuNetwork) network = xpu_network_open_for(origin->source.path, provider, error);
  if (network && !g_str_equal(xpu_network_identity(network), origin->identity)) {
    xpu_fail(error, XPU_ERROR_FILE, "%s cannot be read again: its file has changed since it was loaded",
             origin->source.path);
    return NULL;
  }
  for (guint i = 0; network && i < origin->edits->len; i++)
    if (!repeat_edit(network, &g_array_index(origin->edits, XpuEdit, i), error))
      return NULL;
  return g_steal_pointer(&network);
}

XpuNetwork *xpu_network_reopen(const XpuNetworkOrigin *origin, GError **error)
{
  return reopen_for(origin, origin->provider, error);
}

/* NULL for no @values. */
static GPtrArray *hold_values(XpuTensor *const *values, guint count)
{
  GPtrArray *held = values ? g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref) : NULL;
  for (guint i = 0; values && i < count; i++)
    g_ptr_array_add(held, values[i] ? xpu_tensor_ref(values[i]) : NULL);
  return held;
}

void xpu_network_free(XpuNetwork *network)
{
  if (!network)
    return;
  xpu_ir_free(network->ir);
  xpu_onnx_risks_clear(&network->risks);
  xpu_onnx_free(network->onnx);
  xpu_network_origin_free(network->origin);
  g_free(network->path);
  g_free(network);
}

const char *xpu_network_path(const XpuNetwork *network)
{
  return network->path;
}

const XpuNetworkOrigin *xpu_network_origin(const XpuNetwork *network)
{
  return network->origin;
}

const char *xpu_network_identity(const XpuNetwork *network)
{
  return xpu_onnx_identity(network->onnx);
}

const XpuOnnxInput *xpu_network_inputs(const XpuNetwork *network, guint *n_inputs)
{
  return xpu_onnx_inputs(network->onnx, n_inputs);
}

void xpu_network_leave_open(XpuNetwork *network, guint input, int axis)
{
  xpu_onnx_leave_open(network->onnx, input, axis);
  xpu_network_origin_add(network->origin, (XpuEdit){XPU_EDIT_LEAVE_OPEN, .number = input, .place = axis});
}

const char *xpu_network_metadata(const XpuNetwork *network, const char *key)
{
  return xpu_onnx_metadata(network->onnx, key);
}

gboolean xpu_network_metadata_pair(const XpuNetwork *network, const char *key, gint64 pair[2])
{
  const char *value = xpu_network_metadata(network, key);
  g_autofree char *text = g_strdelimit(g_strdup(value ? value : ""), "[]()", ' ');
  g_auto(GStrv) parts = g_strsplit(text, ",", -1);
  return g_strv_length(parts) == 2 &&
         g_ascii_string_to_signed(g_strstrip(parts[0]), 10, 1, G_MAXINT16, &pair[0], NULL) &&
         g_ascii_string_to_signed(g_strstrip(parts[1]), 10, 1, G_MAXINT16, &pair[1], NULL);
}

gboolean xpu_picture_axes(const XpuShape *shape, XpuPictureAxes *axes)
{
  gboolean channels_first = shape->dims[1] == 1 || shape->dims[1] == 3;
  *axes = channels_first ? (XpuPictureAxes){1, 2, 3} : (XpuPictureAxes){3, 1, 2};
  return shape->rank == 4 && (channels_first || shape->dims[3] == 1 || shape->dims[3] == 3);
}

gboolean xpu_size_parse(const char *text, gint64 *width, gint64 *height)
{
  g_auto(GStrv) parts = g_strsplit_set(text, "xX", -1);
  return g_strv_length(parts) == 2 &&
         g_ascii_string_to_signed(g_strstrip(parts[0]), 10, 1, XPU_MAX_FRAME_SIDE, width, NULL) &&
         g_ascii_string_to_signed(g_strstrip(parts[1]), 10, 1, XPU_MAX_FRAME_SIDE, height, NULL);
}

gboolean xpu_network_parse_size(const XpuNetwork *network, const char *size, gint64 *width, gint64 *height,
                                GError **error)
{
  return xpu_size_parse(size, width, height) ||
         xpu_network_fail(network, error, "the input-size \"%s\" is not WIDTHxHEIGHT, as in 640x480", size);
}

static gboolean fix_dimension(gint64 *dimension, gint64 value)
{
  *dimension = *dimension < 0 ? value : *dimension;
  return *dimension == value;
}

gboolean xpu_network_input_shape(const XpuNetwork *network, guint input, gint64 batch, const char *size,
                                 XpuShape *shape, GError **error)
{
  guint count;
  const XpuOnnxInput *declared = &xpu_network_inputs(network, &count)[input];
  XpuShapeText text = xpu_shape_text(&declared->shape);
  XpuPictureAxes axes;
  gint64 width = 0, height = 0;
  *shape = declared->shape;
  gboolean is_picture = xpu_picture_axes(shape, &axes);
  if (size && !xpu_network_parse_size(network, size, &width, &height, error))
    return FALSE;
  if (shape->rank < 0)
    return xpu_network_fail(network, error, "input \"%s\" has no shape. Export the model with one.",
                            declared->name);
  if (shape->rank > 0 && !fix_dimension(&shape->dims[0], MAX(batch, 1)) && batch)
    return xpu_network_fail(network, error,
                            "input \"%s\" has the fixed shape %s, so its batch cannot be %" G_GINT64_FORMAT
                            ". Export the model with a dynamic batch.",
                            declared->name, text.text, batch);
  if (size && is_picture &&
      !(fix_dimension(&shape->dims[axes.width], width) && fix_dimension(&shape->dims[axes.height], height)))
    return xpu_network_fail(network, error,
                            "input \"%s\" has the fixed shape %s, which the input-size %s contradicts",
                            declared->name, text.text, size);
  for (int i = 0; i < shape->rank; i++)
    if (shape->dims[i] < 0)
      return xpu_network_fail(
          network, error, "input \"%s\" has the dynamic shape %s. %s", declared->name, text.text,
          is_picture ? "Set input-size, as in 640x480." : "Export the model with a fixed one.");
  return TRUE;
}

GArray *xpu_network_input_shapes(const XpuNetwork *network, gint64 batch, const char *input_size,
                                 GError **error)
{
  guint n_inputs;
  xpu_network_inputs(network, &n_inputs);
  g_autoptr(GArray) shapes = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(XpuShape)), n_inputs);
  for (guint i = 0; i < n_inputs; i++)
    if (!xpu_network_input_shape(network, i, batch, input_size, &g_array_index(shapes, XpuShape, i), error))
      return NULL;
  return g_steal_pointer(&shapes);
}

gboolean xpu_network_specialise(XpuNetwork *network, const XpuShape *shapes, XpuTensor *const *values,
                                GError **error)
{
  xpu_ir_free(network->ir);
  xpu_onnx_risks_clear(&network->risks);
  if (network->origin->provider)
    network->ir = xpu_delegate_import(network->onnx, shapes, values, &network->risks, error);
  else if (!(network->ir = xpu_onnx_import(network->onnx, shapes, values, error)))
    suggest_cpu(error);
  name_file(network->path, error);
  if (!network->ir)
    return FALSE;
  guint count = network->ir->inputs->len;
  for (guint i = 0; i < count; i++) {
    XpuNode *input = network->ir->inputs->pdata[i];
    input->is_unbounded = input->type != XPU_TYPE_FLOAT16;
  }
  g_autoptr(GArray) list = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof *shapes), shapes, count);
  g_autoptr(GPtrArray) held = hold_values(values, count);
  xpu_network_origin_add(network->origin, (XpuEdit){XPU_EDIT_SPECIALISE, .list = list, .values = held});
  return TRUE;
}

gboolean xpu_network_specialise_as_declared(XpuNetwork *network, gint64 batch, const char *input_size,
                                            GError **error)
{
  g_autoptr(GArray) shapes = xpu_network_input_shapes(network, batch, input_size, error);
  return shapes && xpu_network_specialise(network, (const XpuShape *)shapes->data, NULL, error);
}

void xpu_network_fix_inputs(XpuNetwork *network, XpuTensor *const *values, guint first)
{
  XpuIr *ir = network->ir;
  XpuNode *front = ir->inputs->pdata[first];
  g_autoptr(GPtrArray) held = hold_values(values, ir->inputs->len);
  xpu_network_origin_add(network->origin, (XpuEdit){XPU_EDIT_FIX_INPUTS, .number = first, .values = held});
  for (guint i = ir->inputs->len; i-- > 0;) {
    if (!values[i])
      continue;
    XpuNode *node = g_ptr_array_steal_index(ir->inputs, i);
    g_clear_pointer(&node->value, xpu_tensor_unref);
    node->kind = XPU_NODE_CONSTANT;
    node->is_constant = TRUE;
    node->value = xpu_tensor_ref(values[i]);
  }
  g_ptr_array_find(ir->inputs, front, &first);
  g_ptr_array_insert(ir->inputs, 0, g_ptr_array_steal_index(ir->inputs, first));
  for (guint i = 0; i < ir->nodes->len; i++) {
    XpuNode *node = xpu_ir_node(ir, i);
    gboolean is_constant = node->n_inputs > 0;
    for (guint j = 0; j < node->n_inputs; j++)
      is_constant &= node->inputs[j]->is_constant;
    node->is_constant |= is_constant;
  }
  xpu_ir_sort(ir);
}

void xpu_network_bound_input(XpuNetwork *network, guint input)
{
  ((XpuNode *)network->ir->inputs->pdata[input])->is_unbounded = FALSE;
  xpu_network_origin_add(network->origin, (XpuEdit){XPU_EDIT_BOUND_INPUT, .number = input});
}

guint xpu_network_count_own_outputs(const XpuNetwork *network)
{
  guint count = network->ir->outputs->len;
  for (guint i = 0; i < network->ir->outputs->len; i++)
    count -= xpu_ir_output(network->ir, i)->shape_output != 0;
  return count;
}

void xpu_network_move_output(XpuNetwork *network, guint from, guint to)
{
  XpuOutput *outputs = xpu_ir_output(network->ir, 0), moved = outputs[from];
  memmove(&outputs[from], &outputs[from + 1], (to - from) * sizeof moved);
  outputs[to] = moved;
  xpu_network_origin_add(network->origin, (XpuEdit){XPU_EDIT_MOVE_OUTPUT, .number = from, .place = (int)to});
}

void xpu_network_keep_nodes(XpuNetwork *network, GArray *ids)
{
  XpuIr *ir = network->ir;
  g_array_set_size(ir->outputs, 0);
  for (guint i = 0; i < ids->len; i++) {
    XpuNode *node = xpu_ir_node(ir, g_array_index(ids, guint, i));
    xpu_ir_add_output(ir, node->name, node);
  }
  xpu_ir_sort(ir);
  xpu_network_origin_add(network->origin, (XpuEdit){XPU_EDIT_KEEP_NODES, .list = ids});
}

void xpu_network_append_softmax(XpuNetwork *network, guint output)
{
  XpuNode **node = &xpu_ir_output(network->ir, output)->node;
  network->ir->scope = (*node)->name;
  *node = xpu_build_softmax(network->ir, *node, (1U << (*node)->shape.rank) - 1);
  xpu_network_origin_add(network->origin, (XpuEdit){XPU_EDIT_APPEND_SOFTMAX, .number = output});
}

XpuReach xpu_network_reach(const XpuNetwork *network, guint output, gint64 width)
{
  XpuReach reach = xpu_ir_reach(network->ir, output, width);
  reach.is_global |= xpu_onnx_has_stand_ins(network->ir); /* which may look anywhere */
  return reach;
}

gboolean xpu_network_batch(XpuNetwork *network, guint count, GError **error)
{
  gboolean batched = network->origin->provider || xpu_pass_batch(network->ir, count, error);
  xpu_network_origin_add(network->origin, (XpuEdit){XPU_EDIT_BATCH, .number = count});
  name_file(network->path, error);
  return batched;
}

XpuPlan *xpu_network_plan(XpuNetwork *network, XpuDevice *device, XpuPrecision precision, GError **error)
{
  XpuPlan *plan = xpu_model_plan(device, network->ir, &(XpuModelOptions){.precision = precision}, error);
  name_file(network->path, error);
  return plan;
}

static XpuModel *compile_wide(const XpuModel *model, GError **error)
{
  g_autoptr(XpuNetwork) network = xpu_network_reopen((const XpuNetworkOrigin *)model->source, error);
  g_autofree XpuLayout *layouts = g_new(XpuLayout, model->n_inputs + 1);
  for (guint i = 0; i < model->n_inputs; i++)
    layouts[i] = model->inputs[i].layout;
  XpuModelOptions options = {.precision = XPU_PRECISION_FP32, .input_layouts = layouts};
  return network ? xpu_model_new(model->device, network->ir, &options, error) : NULL;
}

static void free_source(XpuModelSource *source)
{
  xpu_network_origin_free((XpuNetworkOrigin *)source);
}

/* Passes on @model, which may be NULL. */
static XpuModel *add_source(XpuModel *model, const XpuNetworkOrigin *origin)
{
  if (!model)
    return NULL;
  model->source = &xpu_network_origin_copy(origin)->source;
  model->source->compile_wide = compile_wide;
  model->source->free = free_source;
  return model;
}

/* "auto" took ONNX Runtime for its speed, which must not cost a model that Vulkan can run. */
static XpuModel *compile_after_all(const XpuNetwork *network, XpuDevice *device, XpuPrecision precision,
                                   const GError *refusal)
{
  g_autoptr(XpuNetwork) own = reopen_for(network->origin, NULL, NULL);
  XpuModel *model = own ? xpu_network_compile(own, device, precision, NULL) : NULL;
  g_autofree char *warning = g_strdup_printf("%s%s So it runs on %s, which is slower.", refusal->message,
                                             g_str_has_suffix(refusal->message, ".") ? "" : ".",
                                             xpu_device_info(device)->description);
  if (model)
    xpu_device_add_warning(device, warning);
  return model;
}

static XpuModel *delegate(const XpuNetwork *network, XpuDevice *device, XpuPrecision precision,
                          GError **error)
{
  g_autoptr(GError) fault = network->risks.hazard ? g_error_copy(network->risks.hazard) : NULL;
  XpuModel *model = fault ? NULL
                          : xpu_delegate_model_new(device, network->onnx, network->ir, &network->risks,
                                                   network->origin, &fault);
  if (model)
    return add_source(model, network->origin);
  name_file(network->path, &fault);
  if (network->origin->provider->is_optional && fault->code == XPU_ERROR_UNSUPPORTED)
    model = compile_after_all(network, device, precision, fault);
  if (!model)
    g_propagate_error(error, g_steal_pointer(&fault));
  return model;
}

XpuModel *xpu_network_compile(XpuNetwork *network, XpuDevice *device, XpuPrecision precision, GError **error)
{
  if (network->origin->provider)
    return delegate(network, device, precision, error);
  XpuModel *model = xpu_model_new(device, network->ir, &(XpuModelOptions){.precision = precision}, error);
  name_file(network->path, error);
  return add_source(model, network->origin);
}

XpuModel *xpu_network_batch_session(const XpuModel *single, guint count, GError **error)
{
  return add_source(xpu_delegate_model_batch(single, count, error), (const XpuNetworkOrigin *)single->source);
}

void xpu_network_trim_outputs(const XpuNetwork *network, GPtrArray *outputs)
{
  guint n_own = outputs->len;
  for (guint i = 0; i < n_own; i++) {
    guint shape_output = xpu_ir_output(network->ir, i)->shape_output;
    if (!shape_output)
      continue;
    g_autoptr(XpuTensor) whole = outputs->pdata[i];
    outputs->pdata[i] = xpu_tensor_crop(whole, ((const XpuTensor *)outputs->pdata[shape_output])->ints);
    n_own = MIN(n_own, shape_output);
  }
  g_ptr_array_set_size(outputs, (int)n_own);
}

XpuTensor *xpu_tensor_load(const char *path, GError **error)
{
  XpuTensor *tensor = xpu_onnx_load_tensor(path, error);
  name_file(path, error);
  return tensor;
}

gboolean xpu_tensor_save(const char *path, const char *name, const XpuTensor *tensor, GError **error)
{
  gboolean saved = xpu_onnx_save_tensor(path, name, tensor, error);
  name_file(path, error);
  return saved;
}

XpuIr *xpu_network_ir(const XpuNetwork *network)
{
  return network->ir;
}
