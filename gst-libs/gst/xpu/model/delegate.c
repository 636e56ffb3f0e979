#include "model/delegate.h"

#include "base/error.h"
#include "ir/fold.h"

typedef struct {
  const XpuOnnx *onnx;
  const XpuShape *shapes;
  XpuTensor *const *values;
  XpuOnnxDelegation delegation;
} Import;

static gboolean note_value(guint output, const XpuSessionTensor *tensor, gpointer data, GError **error)
{
  XpuOnnxValue *values = data;
  if (tensor)
    values[output] = (XpuOnnxValue){.is_tensor = TRUE, .type = tensor->type, .shape = tensor->shape};
  return TRUE;
}

/* An XpuOnnxMeasure. It runs on the CPU whatever the provider, on zeros where an input has no value. */
static gboolean measure(const GPtrArray *names, XpuOnnxValue *values, gpointer data, GError **error)
{
  const Import *import = data;
  if (import->delegation.risks->hazard)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "%s", import->delegation.risks->hazard->message);
  XpuOnnxExport export = {.shapes = import->shapes,
                          .constants = import->values,
                          .outputs = names,
                          .divisions = import->delegation.risks->divisions};
  g_autoptr(GBytes) file = xpu_onnx_export(import->onnx, &export, error);
  g_autoptr(XpuProvider) cpu = file ? xpu_provider_new("cpu", NULL, NULL, error) : NULL;
  g_autoptr(XpuSession) session = cpu ? xpu_session_new(cpu, "", file, error) : NULL;
  if (!session)
    return FALSE;
  guint count;
  const XpuOnnxInput *declared = xpu_onnx_inputs(import->onnx, &count);
  g_autofree XpuSessionTensor *inputs = g_new0(XpuSessionTensor, count + 1);
  g_autoptr(GPtrArray) zeros = g_ptr_array_new_with_free_func(g_free);
  for (guint i = 0; i < count; i++) {
    if (import->values && import->values[i])
      continue;
    void *memory =
        g_try_malloc0_n(xpu_shape_count(&import->shapes[i]) + 1, xpu_type_info(declared[i].type)->bytes);
    if (!memory)
      return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "needs more memory than the process can have");
    inputs[zeros->len] = (XpuSessionTensor){declared[i].name, declared[i].type, import->shapes[i], memory};
    g_ptr_array_add(zeros, memory);
  }
  XpuSessionCall call = {.inputs = inputs,
                         .outputs = (const char *const *)names->pdata,
                         .n_inputs = zeros->len,
                         .n_outputs = names->len,
                         .read = note_value,
                         .data = values,
                         .may_loop = xpu_onnx_has_loop(import->onnx)};
  if (!xpu_session_run(session, &call, error))
    return FALSE;
  for (guint i = 0; i < names->len; i++)
    values[i].inferred = xpu_session_inferred_shape(session, i);
  return TRUE;
}

/* ONNX Runtime computes every constant as it loads a model, however many bytes a small file asks for. */
static gboolean pay_for_constants(XpuIr *ir, GError **error)
{
  for (guint i = 0; i < ir->nodes->len; i++) {
    const XpuNode *node = xpu_ir_node(ir, i);
    gboolean is_computed = node->is_constant && !node->value && !xpu_node_moves(node);
    if (is_computed && !xpu_fold_spend(ir, xpu_tensor_bytes(node->type, &node->shape), 0))
      return xpu_fail(error, ir->error->code, "node \"%s\" %s", node->name, ir->error->message);
  }
  return TRUE;
}

XpuIr *xpu_delegate_import(const XpuOnnx *onnx, const XpuShape *shapes, XpuTensor *const *values,
                           XpuOnnxRisks *risks, GError **error)
{
  Import import = {.onnx = onnx, .shapes = shapes, .values = values};
  import.delegation = (XpuOnnxDelegation){.measure = measure, .data = &import, .risks = risks};
  g_autoptr(XpuIr) ir = xpu_onnx_import_partly(onnx, shapes, values, &import.delegation, error);
  return ir && pay_for_constants(ir, error) ? g_steal_pointer(&ir) : NULL;
}

static XpuModel *new_model(XpuDevice *device, XpuSession *session, guint n_inputs, guint n_outputs)
{
  XpuModel *model = g_new(XpuModel, 1);
  *model = (XpuModel){.users = 1,
                      .device = xpu_device_ref(device),
                      .session = xpu_session_ref(session),
                      .n_inputs = n_inputs,
                      .n_outputs = n_outputs,
                      .inputs = g_new0(XpuPort, n_inputs + n_outputs)};
  model->outputs = model->inputs + n_inputs;
  g_mutex_init(&model->widening);
  return model;
}

static XpuPort new_port(const char *name, const XpuNode *node)
{
  return (XpuPort){.name = g_strdup(name),
                   .type = node->type,
                   .layout = xpu_layout_dense(xpu_store_for(node->type, FALSE), &node->shape),
                   .frame_shape = node->shape};
}

/* Returns the last of that kind, or NULL. */
static const XpuEdit *find_edit(const XpuNetworkOrigin *origin, XpuEditKind kind)
{
  for (guint i = origin->edits->len; i-- > 0;)
    if (g_array_index(origin->edits, XpuEdit, i).kind == kind)
      return &g_array_index(origin->edits, XpuEdit, i);
  return NULL;
}

XpuModel *xpu_delegate_model_new(XpuDevice *device, const XpuOnnx *onnx, const XpuIr *ir,
                                 const XpuOnnxRisks *risks, const XpuNetworkOrigin *origin, GError **error)
{
  const XpuEdit *fixing = find_edit(origin, XPU_EDIT_FIX_INPUTS);
  const XpuEdit *softmax = find_edit(origin, XPU_EDIT_APPEND_SOFTMAX);
  XpuOnnxExport export = {.shapes = (const XpuShape *)find_edit(origin, XPU_EDIT_SPECIALISE)->list->data,
                          .constants = fixing ? (XpuTensor **)fixing->values->pdata : NULL,
                          .divisions = risks->divisions};
  g_assert(!find_edit(origin, XPU_EDIT_KEEP_NODES));
  g_autoptr(GBytes) file = xpu_onnx_export(onnx, &export, error);
  g_autoptr(XpuSession) session =
      file ? xpu_session_new(origin->provider, origin->source.path, file, error) : NULL;
  if (!session)
    return NULL;
  g_autoptr(XpuModel) model = new_model(device, session, ir->inputs->len, ir->outputs->len);
  for (guint i = 0; i < model->n_inputs; i++) {
    const XpuNode *input = ir->inputs->pdata[i];
    model->inputs[i] = new_port(input->name, input);
  }
  for (guint i = 0; i < model->n_outputs; i++) {
    const XpuOutput *output = xpu_ir_output(ir, i);
    model->outputs[i] = new_port(output->name, output->node);
    model->outputs[i].shape_output = output->shape_output;
    model->outputs[i].needs_softmax = softmax && softmax->number == i;
  }
  for (guint i = 0; i < ir->nodes->len; i++)
    model->stats.flops += xpu_ir_node(ir, i)->is_constant ? 0 : xpu_node_flops(xpu_ir_node(ir, i));
  model->may_loop = xpu_onnx_has_loop(onnx);
  model->stats.file_bytes = (gint64)g_bytes_get_size(file);
  const XpuEdit *batch = find_edit(origin, XPU_EDIT_BATCH);
  return batch ? xpu_delegate_model_batch(model, batch->number, error) : g_steal_pointer(&model);
}

XpuModel *xpu_delegate_model_batch(const XpuModel *single, guint count, GError **error)
{
  g_autoptr(XpuModel) model = new_model(single->device, single->session, single->n_inputs, single->n_outputs);
  model->batch = count;
  model->may_loop = single->may_loop;
  model->stats.flops = single->stats.flops * count;
  for (guint i = 0; i < model->n_inputs + model->n_outputs; i++) {
    XpuPort *port = &model->inputs[i];
    *port = single->inputs[i];
    port->name = g_strdup(port->name);
    XpuShape shape = port->frame_shape.rank ? port->frame_shape : XPU_SHAPE(1);
    shape.dims[0] *= count;
    if (!xpu_shape_is_valid(&shape)) {
      xpu_fail(error, XPU_ERROR_UNSUPPORTED, "\"%s\" is too large for a batch of %u", port->name, count);
      return NULL;
    }
    port->layout = xpu_layout_dense(port->layout.store, &shape);
  }
  return g_steal_pointer(&model);
}
