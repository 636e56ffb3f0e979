/* The device memory for one run of a model at a time, and moving tensors in and out of it. */
#pragma once

#include "runtime/model.h"

typedef struct {
  XpuModel *model;
  XpuBuffer *buffer;
  XpuView *views; /* as xpu_graph_add_model() takes them */
} XpuWorkspace;

XpuWorkspace *xpu_workspace_new(XpuModel *model, GError **error);
void xpu_workspace_free(XpuWorkspace *workspace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuWorkspace, xpu_workspace_free)

static inline XpuView xpu_workspace_output(const XpuWorkspace *workspace, guint index)
{
  return workspace->views[workspace->model->n_inputs + index];
}

/* All the outputs at once, and their tensors from a @copy of that on the host. */
XpuView xpu_workspace_outputs(const XpuWorkspace *workspace);
GPtrArray *xpu_workspace_unpack(const XpuWorkspace *workspace, const void *copy);

/* These wait for the device. */
gboolean xpu_workspace_write(XpuWorkspace *workspace, guint input, const XpuTensor *tensor, GError **error);
gboolean xpu_workspace_write_noise(XpuWorkspace *workspace, GError **error);
/* Writes the @inputs, runs the model, and returns its outputs as XpuTensor. */
GPtrArray *xpu_workspace_infer(XpuWorkspace *workspace, XpuTensor *const *inputs, GError **error);
