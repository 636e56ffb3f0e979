#include "runner.h"

#include "../check-picture.h"

struct Runner {
  XpuWorkspace *workspace;
  GPtrArray *inputs; /* XpuTensor, with NULL in the picture's place */
  guint picture;
};

static GPtrArray *list_values(const Draft *draft, const Feed *feed, const ExtraInput *extra)
{
  const XpuInputs *inputs = &feed->description->inputs;
  GPtrArray *values = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref);
  for (guint i = 0; i < inputs->count; i++) {
    const XpuInput *input = &inputs->items[i];
    XpuType type = g_array_index(draft->onnx->inputs, XpuOnnxInput, i).type;
    XpuTensor *value = input->role == XPU_INPUT_CONSTANT ? xpu_tensor_new(type, &input->shape) : NULL;
    for (gint64 at = 0; value && at < value->count; at++)
      xpu_tensor_set(value, at, input->values[at % input->n_values]);
    g_ptr_array_add(values, value);
  }
  if (extra)
    g_ptr_array_add(values, xpu_tensor_ref(extra->value));
  return values;
}

XpuIr *draft_import(const Draft *draft, const Feed *feed, const GPtrArray *names, const ExtraInput *extra,
                    GError **error)
{
  Xpu__Pb__Graph graph = *draft->onnx->model->graph;
  graph.nodes = (Operation **)draft->operations->pdata;
  graph.n_nodes = draft->operations->len;
  graph.initializers = (Xpu__Pb__Tensor **)draft->initializers->pdata;
  graph.n_initializers = draft->initializers->len;
  g_autoptr(GPtrArray) outputs = g_ptr_array_new_with_free_func(g_free);
  for (guint i = 0; names && i < names->len; i++) {
    Xpu__Pb__Value output = XPU__PB__VALUE__INIT;
    output.name = names->pdata[i];
    g_ptr_array_add(outputs, g_memdup2(&output, sizeof output));
  }
  if (names) {
    graph.outputs = (Xpu__Pb__Value **)outputs->pdata;
    graph.n_outputs = outputs->len;
  }
  Xpu__Pb__Model model = *draft->onnx->model;
  model.graph = &graph;

  g_autoptr(GArray) inputs = g_array_copy(draft->onnx->inputs);
  XpuShape shapes[XPU_MAX_FED_INPUTS + 1];
  for (guint i = 0; i < inputs->len; i++)
    shapes[i] = g_array_index(inputs, XpuOnnxInput, i).shape = feed->description->inputs.items[i].shape;
  if (extra) {
    shapes[inputs->len] = extra->value->shape;
    g_array_append_vals(inputs, &(XpuOnnxInput){extra->name, extra->value->type, extra->value->shape}, 1);
  }
  g_autoptr(GPtrArray) values = list_values(draft, feed, NULL);
  g_ptr_array_add(values, NULL); /* The importer must not take the extra input for a constant. */
  XpuOnnx onnx = *draft->onnx;
  onnx.model = &model;
  onnx.inputs = inputs;
  onnx.opset = draft->opset;
  return xpu_onnx_import(&onnx, shapes, (XpuTensor **)values->pdata, error);
}

Runner *runner_new(const Draft *draft, const Feed *feed, const GPtrArray *names, const ExtraInput *extra,
                   GError **error)
{
  g_autoptr(XpuIr) ir = draft_import(draft, feed, names, extra, error);
  g_autoptr(XpuModel) model =
      ir ? xpu_model_new(feed->device, ir, &(XpuModelOptions){.precision = XPU_PRECISION_FP32}, error) : NULL;
  XpuWorkspace *workspace = model ? xpu_workspace_new(model, error) : NULL;
  if (!workspace)
    return NULL;
  Runner runner = {workspace, list_values(draft, feed, extra), feed->description->inputs.picture};
  return g_memdup2(&runner, sizeof runner);
}

void runner_free(Runner *runner)
{
  if (!runner)
    return;
  xpu_workspace_free(runner->workspace);
  g_ptr_array_unref(runner->inputs);
  g_free(runner);
}

XpuTensor *feed_preprocess(const Feed *feed, GstSample *frame, GError **error)
{
  return preprocess_picture(frame, &feed->description->setup, feed->picture_type, feed->device, error);
}

GPtrArray *runner_run(Runner *runner, XpuTensor *picture, GError **error)
{
  runner->inputs->pdata[runner->picture] = picture;
  GPtrArray *outputs = xpu_workspace_infer(runner->workspace, (XpuTensor **)runner->inputs->pdata, error);
  runner->inputs->pdata[runner->picture] = NULL;
  return outputs;
}
