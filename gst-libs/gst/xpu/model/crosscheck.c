#include "model/crosscheck.h"

#include "model/trial.h"
#include "model/workspace.h"

#include <math.h>

static gboolean run_alone(const XpuLaunch *launch, GError **error)
{
  g_autoptr(XpuGraph) graph = xpu_graph_new_uncounted(launch->kernel->device);
  xpu_graph_add_kernel(graph, launch);
  return xpu_graph_run(graph, error);
}

/* With its inner axis last, so that it is read in the order of memory. */
static XpuLayout straightened(XpuLayout layout)
{
  for (int i = layout.inner_axis; i >= 0 && i + 1 < layout.shape.rank; i++) {
    gint64 length = layout.shape.dims[i];
    layout.shape.dims[i] = layout.shape.dims[i + 1];
    layout.strides[i] = layout.strides[i + 1];
    layout.shape.dims[i + 1] = length;
    layout.strides[i + 1] = 1;
  }
  return layout;
}

static XpuTensor *result_of(const XpuStep *step, const XpuLaunch *launch, GError **error)
{
  XpuDevice *device = launch->kernel->device;
  XpuView allocation = launch->bindings[0];
  g_autoptr(XpuBuffer) copy = xpu_buffer_new_staging(device, MAX(allocation.size, 4), error);
  if (!copy)
    return NULL;
  g_autoptr(XpuGraph) graph = xpu_graph_new_uncounted(device);
  xpu_graph_add_kernel(graph, launch);
  xpu_graph_add_copy(graph, (XpuView){copy, 0, allocation.size}, allocation);
  XpuLayout layout = straightened(step->layout);
  return xpu_graph_run(graph, error) ? xpu_layout_unpack(&layout, step->root->type, copy->data) : NULL;
}

gboolean xpu_crosscheck_step(const XpuStep *step, const XpuLaunch *launch, const XpuLaunch *rival,
                             double *difference, GError **error)
{
  /* The rival goes first, or else an element that it fails to write would be right already. */
  g_autoptr(XpuTensor) got = result_of(step, rival, error);
  g_autoptr(XpuTensor) wanted = got ? result_of(step, launch, error) : NULL;
  /* A last bit can decide which of two bytes is the nearer. */
  for (gint64 i = 0; wanted && step->layout.store == XPU_STORE_INT8 && i < wanted->count; i++)
    got->floats[i] = fabsf(got->floats[i] - wanted->floats[i]) <= 1 ? wanted->floats[i] : got->floats[i];
  if (wanted)
    *difference = xpu_tensor_difference(wanted, got);
  return wanted != NULL;
}

double *xpu_crosscheck(const XpuPlan *plan, const gboolean *compares, XpuModel *model, const XpuModel *rival,
                       GError **error)
{
  g_autoptr(XpuWorkspace) workspace = xpu_workspace_new(model, error);
  /* Nobody reads them: two tilings must agree also on what overflows. */
  g_autoptr(XpuBuffer) alarms =
      workspace ? xpu_buffer_new(model->device, MAX(model->alarm_bytes, rival->alarm_bytes), XPU_PLACE_DEVICE,
                                 error)
                : NULL;
  if (!alarms || !xpu_workspace_write_noise(workspace, error))
    return NULL;
  g_autofree double *differences = g_new0(double, model->n_kernels + 1);
  for (guint i = 0; i < model->n_kernels; i++) {
    const XpuStep *step = plan->steps->pdata[i];
    XpuLaunch own = xpu_model_launch(model, i, workspace->views, alarms),
              rivals = xpu_model_launch(rival, i, workspace->views, alarms);
    if (!(compares[i] ? xpu_crosscheck_step(step, &own, &rivals, &differences[i], error)
                      : run_alone(&own, error)))
      return NULL;
  }
  return g_steal_pointer(&differences);
}
