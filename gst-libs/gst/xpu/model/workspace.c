#include "model/workspace.h"

#include "base/numbers.h"
#include "model/trial.h"
#include "runtime/shared-model.h"

static void count_bytes(const XpuWorkspace *workspace, int sign)
{
  XPU_LOCKED(&workspace->model->device->runtime->lock);
  if (workspace->buffer && workspace->model->shared)
    workspace->model->shared->workspace_bytes += sign * workspace->buffer->size;
}

XpuWorkspace *xpu_workspace_new(XpuModel *model, GError **error)
{
  guint n_ports = model->n_inputs + model->n_outputs;
  gint64 size = 0, alignment = xpu_pool_alignment(model->device->pool);
  g_autoptr(XpuWorkspace) workspace = g_new0(XpuWorkspace, 1);
  workspace->model = xpu_model_ref(model);
  workspace->views = g_new0(XpuView, n_ports + 1);
  for (guint i = 0; i <= n_ports; i++) {
    workspace->views[i] =
        (XpuView){NULL, size, i < n_ports ? model->inputs[i].layout.bytes : model->arena_bytes};
    size += xpu_round_up(workspace->views[i].size, alignment);
  }
  workspace->buffer =
      xpu_buffer_new(model->device, size, model->session ? XPU_PLACE_HOST : XPU_PLACE_DEVICE, error);
  for (guint i = 0; i <= n_ports; i++)
    workspace->views[i].buffer = workspace->buffer;
  count_bytes(workspace, 1);
  return workspace->buffer ? g_steal_pointer(&workspace) : NULL;
}

void xpu_workspace_free(XpuWorkspace *workspace)
{
  if (!workspace)
    return;
  count_bytes(workspace, -1);
  xpu_buffer_unref(workspace->buffer);
  xpu_model_unref(workspace->model);
  g_free(workspace->views);
  g_free(workspace);
}

gboolean xpu_workspace_write(XpuWorkspace *workspace, guint input, const XpuTensor *tensor, GError **error)
{
  const XpuPort *port = &workspace->model->inputs[input];
  g_assert(tensor->type == port->type && xpu_shape_equal(&tensor->shape, &port->layout.shape));
  g_autoptr(XpuBuffer) staging =
      xpu_buffer_new_staging(workspace->model->device, MAX(port->layout.bytes, 4), error);
  if (!staging)
    return FALSE;
  /* The padding is undefined. As NaN, it shows up any kernel that depends on it. */
  memset(staging->data, 0xff, staging->size);
  if (!xpu_layout_pack(&port->layout, tensor, staging->data, error)) {
    g_prefix_error(error, "input \"%s\" ", port->name);
    return FALSE;
  }
  g_autoptr(XpuGraph) graph = xpu_graph_new_uncounted(workspace->model->device);
  xpu_graph_add_copy(graph, workspace->views[input], xpu_buffer_view(staging));
  return xpu_graph_run(graph, error);
}

gboolean xpu_workspace_write_noise(XpuWorkspace *workspace, GError **error)
{
  g_autoptr(GRand) random = g_rand_new_with_seed(0);
  for (guint i = 0; i < workspace->model->n_inputs; i++) {
    const XpuPort *port = &workspace->model->inputs[i];
    g_autoptr(XpuTensor) input = xpu_tensor_new_random(port->type, &port->layout.shape, random, 0, 1);
    if (!xpu_workspace_write(workspace, i, input, error))
      return FALSE;
  }
  return TRUE;
}

GPtrArray *xpu_workspace_infer(XpuWorkspace *workspace, XpuTensor *const *inputs, GError **error)
{
  XpuModel *model = workspace->model;
  for (guint i = 0; i < model->n_inputs; i++)
    if (!xpu_workspace_write(workspace, i, inputs[i], error))
      return NULL;
  XpuView outputs = xpu_workspace_outputs(workspace);
  g_autoptr(XpuBuffer) staging = xpu_buffer_new(model->device, outputs.size, XPU_PLACE_HOST, error);
  if (!staging)
    return NULL;
  g_autoptr(XpuGraph) graph = xpu_graph_new(model->device);
  xpu_graph_add_model(graph, model, workspace->views, FALSE);
  xpu_graph_add_copy(graph, xpu_buffer_view(staging), outputs);
  return xpu_graph_run(graph, error) ? xpu_workspace_unpack(workspace, staging->data) : NULL;
}

XpuView xpu_workspace_outputs(const XpuWorkspace *workspace)
{
  const XpuView *first = &workspace->views[workspace->model->n_inputs],
                *arena = first + workspace->model->n_outputs;
  return (XpuView){workspace->buffer, first->offset, arena->offset - first->offset};
}

GPtrArray *xpu_workspace_unpack(const XpuWorkspace *workspace, const void *copy)
{
  GPtrArray *tensors = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref);
  for (guint i = 0; i < workspace->model->n_outputs; i++) {
    const XpuPort *port = &workspace->model->outputs[i];
    gint64 offset = xpu_workspace_output(workspace, i).offset - xpu_workspace_output(workspace, 0).offset;
    g_ptr_array_add(tensors, xpu_layout_unpack(&port->layout, port->type, (const char *)copy + offset));
  }
  return tensors;
}
