#include "runtime/model.h"

#include <math.h>

XpuModel *xpu_model_ref(XpuModel *model)
{
  g_atomic_int_inc(&model->users);
  return model;
}

void xpu_model_unref(XpuModel *model)
{
  if (!model || !g_atomic_int_dec_and_test(&model->users))
    return;
  if (model->watcher)
    model->watcher->free(model->watcher);
  for (guint i = 0; i < model->n_inputs + model->n_outputs; i++)
    g_free(model->inputs[i].name);
  for (guint i = 0; i < model->n_kernels; i++) {
    g_free(model->kernels[i].name);
    g_free(model->kernels[i].variant);
    xpu_kernel_unref(model->kernels[i].kernel);
  }
  g_free(model->inputs);
  g_free(model->kernels);
  xpu_model_unref(model->wide);
  if (model->source)
    model->source->free(model->source);
  g_mutex_clear(&model->widening);
  xpu_session_unref(model->session);
  xpu_buffer_unref(model->weights);
  xpu_device_unref(model->device);
  g_free(model);
}

const char *xpu_model_device_name(const XpuModel *model)
{
  return model->session ? xpu_session_provider(model->session)->device : model->device->member.name;
}

const char *xpu_model_precision_name(const XpuModel *model)
{
  if (model->session)
    return "auto";
  return model->fp16 ? "fp16" : "fp32";
}

gint64 xpu_model_weight_bytes(const XpuModel *model)
{
  return model->session ? model->stats.file_bytes : model->weights->size;
}

void xpu_model_name_in_error(const XpuModel *model, GError **error)
{
  g_autofree char *name = g_filename_display_name(model->source ? model->source->path : "a model");
  g_prefix_error(error, "%s: ", name);
}

gboolean xpu_model_wait(const XpuModel *model, const XpuProvider *waiter, GError **error)
{
  if (!model->session || xpu_session_wait(model->session, waiter, error))
    return TRUE;
  xpu_model_name_in_error(model, error);
  return FALSE;
}

XpuLaunch xpu_model_launch(const XpuModel *model, guint index, const XpuView *views, XpuBuffer *alarms)
{
  const XpuModelKernel *kernel = &model->kernels[index];
  const XpuView own[] = {xpu_buffer_view(model->weights), {alarms, 0, model->alarm_bytes}};
  guint n_views = model->n_inputs + model->n_outputs + 1;
  XpuLaunch launch = {kernel->kernel, .jobs = xpu_gpu_jobs(model->device->gpu, kernel->flops, kernel->bytes)};
  memcpy(launch.grid, kernel->grid, sizeof launch.grid);
  for (guint i = 0; i < kernel->kernel->n_bindings; i++) {
    const XpuModelBinding *binding = &kernel->bindings[i];
    const XpuView *whole = binding->view < n_views ? &views[binding->view] : &own[binding->view - n_views];
    g_assert(binding->offset + binding->size <= whole->size);
    launch.bindings[i] = (XpuView){whole->buffer, whole->offset + binding->offset, binding->size};
  }
  return launch;
}

void xpu_model_record(const XpuModel *model, int speed, XpuGpuCommands *commands, const XpuView *views,
                      XpuBuffer *alarms, const XpuGpuClock *clock)
{
  for (guint i = 0; i < model->n_kernels; i++) {
    XpuLaunch launch = xpu_model_launch(model, i, views, alarms);
    XpuGpuRange ranges[XPU_MAX_BINDINGS];
    for (guint j = 0; j < launch.kernel->n_bindings; j++)
      ranges[j] = xpu_view_range(&launch.bindings[j]);
    if (clock)
      xpu_gpu_timestamp(commands, clock, i);
    if (i > 0 && (clock || model->kernels[i].level > model->kernels[i - 1].level))
      xpu_gpu_barrier(commands, XPU_BARRIER_KERNELS);
    xpu_gpu_dispatch_long(commands, launch.kernel->pipeline, ranges, launch.grid, ldexp(launch.jobs, -speed));
  }
  if (clock)
    xpu_gpu_timestamp(commands, clock, model->n_kernels);
}
