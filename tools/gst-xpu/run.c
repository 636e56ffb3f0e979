#include "tool.h"

#include "base/error.h"
#include "model/workspace.h"

#include <errno.h>

static char *input_folder, *output_folder;

static GPtrArray *load_inputs(guint count, GError **error)
{
  g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref);
  for (guint i = 0; i < count; i++) {
    g_autofree char *path = g_strdup_printf("%s/input_%u.pb", input_folder, i);
    XpuTensor *tensor = xpu_tensor_load(path, error);
    if (!tensor)
      return NULL;
    g_ptr_array_add(inputs, tensor);
  }
  return g_steal_pointer(&inputs);
}

static gboolean save_outputs(const XpuModel *model, const GPtrArray *outputs, GError **error)
{
  if (g_mkdir_with_parents(output_folder, 0777) != 0)
    return xpu_fail(error, XPU_ERROR_FILE, "%s: cannot be created: %s", output_folder, g_strerror(errno));
  for (guint i = 0; i < outputs->len; i++) {
    g_autofree char *path = g_strdup_printf("%s/output_%u.pb", output_folder, i);
    if (!xpu_tensor_save(path, model->outputs[i].name, outputs->pdata[i], error))
      return FALSE;
  }
  return TRUE;
}

static gboolean run(const Options *options, GError **error)
{
  if (!input_folder || !output_folder) {
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, "run needs --input-dir and --output-dir");
    return FALSE;
  }
  g_autoptr(XpuNetwork) network = xpu_network_open_for(options->model, options->provider, error);
  if (!network)
    return FALSE;
  guint n_inputs;
  xpu_network_inputs(network, &n_inputs);
  g_autoptr(GPtrArray) inputs = load_inputs(n_inputs, error);
  if (!inputs)
    return FALSE;
  XpuTensor **values = (XpuTensor **)inputs->pdata;
  g_autofree XpuShape *shapes = g_new0(XpuShape, n_inputs);
  for (guint i = 0; i < n_inputs; i++)
    shapes[i] = values[i]->shape;
  if (!xpu_network_specialise(network, shapes, values, error))
    return FALSE;
  g_autoptr(XpuModel) model = compile_network(network, options, error);
  g_autoptr(XpuWorkspace) workspace = model ? xpu_workspace_new(model, error) : NULL;
  g_autoptr(GPtrArray) outputs = workspace ? xpu_workspace_infer(workspace, values, error) : NULL;
  if (!outputs)
    return FALSE;
  xpu_network_trim_outputs(network, outputs);
  return save_outputs(model, outputs, error);
}

const Command RUN_COMMAND = {
    .name = "run",
    .summary = "Runs a model on tensor files, laid out as in ONNX's test data",
    .takes_model = TRUE,
    .takes_provider = TRUE,
    .entries =
        (const GOptionEntry[]){
            {"input-dir", 0, 0, G_OPTION_ARG_FILENAME, &input_folder, "The folder with input_0.pb and so on",
             "FOLDER"},
            {"output-dir", 0, 0, G_OPTION_ARG_FILENAME, &output_folder,
             "The folder for output_0.pb and so on", "FOLDER"},
            {0},
        },
    .run = run,
};
