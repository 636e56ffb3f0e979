/* A GPU as one runtime uses it. Reference-counted and thread-safe. Whatever is made on it keeps it open. */
#pragma once

#include "base/tally.h"
#include "npu/npu.h"
#include "runtime/pool.h"
#include "runtime/runtime.h"

typedef struct XpuQueue XpuQueue;

/* The most that any kernel can reach on a device. */
typedef struct {
  double flops_per_second, bytes_per_second;
  double int8_per_second; /* operations; 0 with no integer kernels */
  double dispatch_ms;     /* of a kernel that does next to nothing, with its barrier */
} XpuPeaks;

enum {
  XPU_DEVICE_BUSY_NS,
  XPU_DEVICE_MODEL_NS,
  XPU_DEVICE_MODEL_BYTES,
  XPU_DEVICE_FLOPS, /* in fp32 */
  XPU_DEVICE_HALF_FLOPS,
  XPU_DEVICE_INT8_OPERATIONS,
  XPU_N_DEVICE_SUMS
};

/* The NPU, as the users of one GPU use it. All but the first is under the runtime's lock. */
typedef struct {
  XpuNpu *npu;
  XpuTally busy_ns;
  guint64 allocations, bytes_in_use;
  const char *memory_path, *copy_reason; /* interned, or NULL */
  gboolean imports_are_useless;
} XpuNpuUse;

typedef struct {
  XpuMember member;
  XpuRuntime *runtime;
  XpuGpu *gpu;
  XpuPool *pool;
  XpuQueue *queue;

  /* Under the runtime's lock: */
  XpuTally work;
  XpuPeaks peaks[2];              /* in fp32 and in fp16; zero while unknown */
  gint64 clock_offset, synced_at; /* from the device's time to the host's, and when that was last checked */
  gint64 busy_until;              /* in the device's time */
  XpuNpuUse *npu;                 /* NULL until it is opened, and then it stays */

  guint reported_families; /* atomic: a bit for each faulty XpuFamily that there has been a warning of */
  char *warning;           /* written under the runtime's lock; see xpu_device_add_warning() */
} XpuDevice;

/* Of XpuGpuInfo. */
GArray *xpu_device_list(GError **error);
/* @name is from the list, or is "auto" or NULL. With "cpu" or "npu", the GPU is as for "auto". Everyone in
 * @runtime who opens a device shares it. */
XpuDevice *xpu_runtime_open_device(XpuRuntime *runtime, const char *name, GError **error);
/* In a runtime of its own. */
XpuDevice *xpu_device_open(const char *name, GError **error);
XpuDevice *xpu_device_ref(XpuDevice *device);
void xpu_device_unref(XpuDevice *device);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuDevice, xpu_device_unref)

/* The NPU, which stays open with @device. */
XpuNpu *xpu_device_open_npu(XpuDevice *device, GError **error);
/* Adds a run of programs to the statistics and the trace. The times are the host's. */
void xpu_device_account_npu(XpuDevice *device, const char *name, gint64 start, gint64 end);

static inline const XpuGpuInfo *xpu_device_info(const XpuDevice *device)
{
  return xpu_gpu_info(device->gpu);
}

/* What to tell the user when "auto" found only a CPU. It is given once in a process, and is NULL otherwise.
 * @provider is what xpu_provider_choose() gave. */
char *xpu_device_take_notice(const XpuDevice *device, const char *name, const XpuProvider *provider);

/* Leaves a warning for the user. Unless it is taken before, it becomes the notice of the next counted run. */
void xpu_device_add_warning(XpuDevice *device, const char *warning);
/* Those that were left since the last call, or NULL. */
char *xpu_device_take_warning(XpuDevice *device);
