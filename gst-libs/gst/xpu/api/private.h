/* What lies behind the installed types, for their own files, the plugin and the tool. */
#pragma once

#include "recipes/call.h"
#include "runtime/shared-model.h"

#include <gst/xpu/xpu.h>

XpuRuntime *xpu_runtime_of(GstXpuRuntime *runtime);
/* One that nobody has asked for statistics yet, so it measures no peaks and samples no kernels. */
GstXpuRuntime *xpu_runtime_new_unobserved(void);
void xpu_runtime_observe(GstXpuRuntime *runtime);
GstContext *xpu_runtime_make_context(GstXpuRuntime *runtime, gboolean is_persistent);

enum {
  XPU_PROP_STATS = 1,
  XPU_PROP_STATS_INTERVAL,
  XPU_PROP_MEMORY_BUDGET,
  XPU_PROP_ZERO_COPY,
  XPU_PROP_MAX_BATCH_SIZE,
  XPU_PROP_BATCH_TIMEOUT,
  XPU_N_RUNTIME_PROPERTIES
};

/* The element has them too. */
void xpu_runtime_install_properties(GObjectClass *klass);

struct _GstXpuDevice {
  XpuDevice *gpu;
  XpuProvider *provider; /* of its models, or NULL */
  char *name;            /* that it was opened by */
};

static inline XpuDevice *xpu_device_of(GstXpuDevice *device)
{
  return device->gpu;
}

static inline XpuUserKernel *xpu_kernel_of(GstXpuKernel *kernel)
{
  return (XpuUserKernel *)kernel;
}

struct _GstXpuBuffer {
  XpuView view;
};

GstXpuBuffer *xpu_buffer_allocate(XpuDevice *device, gsize size, XpuPlace place, GError **error);

/* @counts may be NULL, for all 0. */
gboolean xpu_grid_from_counts(guint32 grid[3], const guint *counts, GError **error);

/* Loads it again if it was evicted. */
XpuModel *xpu_model_acquire(GstXpuModel *model, GError **error);

/* Its first handle is the caller's, and the run's owner has a share until it calls xpu_completion_end(). */
GstXpuCompletion *xpu_completion_new(void);
void xpu_completion_start(GstXpuCompletion *completion, XpuRun *run); /* takes @run */
/* Takes @error, which is for what failed after the run itself, or is NULL. */
void xpu_completion_end(GstXpuCompletion *completion, GError *error);

/* A small graph ends sooner than a sleeping thread wakes. */
#define XPU_SPIN_NS (XPU_MILLISECOND / 10)
