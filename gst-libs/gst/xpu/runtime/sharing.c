#include "runtime/sharing.h"

#include "base/error.h"
#include "base/numbers.h"

#include <unistd.h>

typedef enum { ROUTE_NONE, ROUTE_FROM_NPU, ROUTE_FROM_GPU, ROUTE_MAPPING, ROUTE_COPY } Route;

static const char *const ROUTE_NAMES[] = {NULL, "npu-dma-buf", "gpu-dma-buf", "npu-mapping", "copy"};
static const char REFUSED_AT_SUBMIT[] = "the NPU's driver imports the GPU's dma-bufs, but cannot run on them";

struct XpuSharing {
  GMutex lock;
  Route route;
  XpuNpuMemory *memory;
  gboolean npu_is_stale, host_is_stale, is_quarantined;
};

static gint64 whole_pages(const XpuBuffer *buffer)
{
  return xpu_round_up(buffer->size, sysconf(_SC_PAGESIZE));
}

static gboolean share_from_npu(XpuBuffer *buffer, GError **error)
{
  XpuGpu *gpu = buffer->device->gpu;
  if (!xpu_gpu_info(gpu)->imports_dma_bufs)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "the driver of %s cannot import dma-bufs",
                    xpu_gpu_info(gpu)->name);
  int fd = xpu_npu_memory_export(buffer->sharing->memory, error);
  return fd >= 0 && (buffer->block.memory = xpu_gpu_import_dma_buf(gpu, fd, error));
}

static gboolean imports_are_useless(XpuDevice *device)
{
  XPU_LOCKED(&device->runtime->lock);
  return device->npu->imports_are_useless;
}

static gboolean share_from_gpu(XpuBuffer *buffer)
{
  XpuDevice *device = buffer->device;
  if (imports_are_useless(device) || xpu_gpu_export_kind(device->gpu) != XPU_FD_DMA_BUF)
    return FALSE;
  XpuGpuMemory *memory = xpu_gpu_memory_new(device->gpu, whole_pages(buffer), XPU_PLACE_MAPPED_DMA_BUF, NULL);
  int fd = memory ? xpu_gpu_memory_export(memory, NULL) : -1;
  XpuNpuMemory *imported = fd >= 0 ? xpu_npu_memory_import(device->npu->npu, fd, NULL) : NULL;
  if (fd >= 0)
    close(fd);
  if (!imported) {
    xpu_gpu_memory_free(memory);
    return FALSE;
  }
  xpu_npu_memory_free(buffer->sharing->memory);
  buffer->sharing->memory = imported;
  buffer->block.memory = memory;
  return TRUE;
}

static gboolean share_mapping(XpuBuffer *buffer)
{
  XpuGpu *gpu = buffer->device->gpu;
  void *data = xpu_npu_memory_data(buffer->sharing->memory);
  gint64 alignment = xpu_gpu_info(gpu)->host_import_alignment;
  return alignment && whole_pages(buffer) % alignment == 0 && (gintptr)data % alignment == 0 &&
         (buffer->block.memory = xpu_gpu_import_host(gpu, data, whole_pages(buffer), NULL));
}

/* Fails when copies are forbidden. */
static gboolean note_copying(XpuDevice *device, const char *reason, GError **error)
{
  XPU_LOCKED(&device->runtime->lock);
  if (device->runtime->settings.forbids_copies)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                    "zero-copy=require, but buffers would be copied between %s and " XPU_NPU_NAME ": %s",
                    device->member.name, reason);
  device->npu->copy_reason = g_intern_string(reason);
  device->npu->memory_path = ROUTE_NAMES[ROUTE_COPY];
  return TRUE;
}

static Route find_route(XpuBuffer *buffer, GError **error)
{
  XpuDevice *device = buffer->device;
  g_autoptr(GError) reason = NULL;
  if (share_from_npu(buffer, &reason))
    return ROUTE_FROM_NPU;
  if (share_from_gpu(buffer))
    return ROUTE_FROM_GPU;
  if (share_mapping(buffer))
    return ROUTE_MAPPING;
  return note_copying(device, imports_are_useless(device) ? REFUSED_AT_SUBMIT : reason->message, error) &&
                 (buffer->block.memory =
                      xpu_gpu_memory_new(device->gpu, whole_pages(buffer), XPU_PLACE_HOST, error))
             ? ROUTE_COPY
             : ROUTE_NONE;
}

/* Otherwise lines that the CPU left dirty could later overwrite what the NPU writes. */
static gboolean fill(XpuBuffer *buffer, const void *contents, GError **error)
{
  void *own = xpu_npu_memory_data(buffer->sharing->memory);
  buffer->data = buffer->sharing->route >= ROUTE_FROM_GPU ? xpu_gpu_memory_data(buffer->block.memory) : own;
  if (contents)
    memcpy(buffer->data, contents, buffer->size);
  else
    memset(buffer->data, 0, buffer->size);
  if (buffer->sharing->route == ROUTE_COPY)
    memcpy(own, buffer->data, buffer->size);
  return xpu_npu_memory_sync(buffer->sharing->memory, TRUE, error);
}

static void sharing_free(XpuSharing *sharing)
{
  xpu_npu_memory_free(sharing->memory);
  g_mutex_clear(&sharing->lock);
  g_free(sharing);
}

gboolean xpu_sharing_init(XpuBuffer *buffer, gboolean for_gpu, const void *contents, GError **error)
{
  XpuDevice *device = buffer->device;
  XpuSharing *sharing = buffer->sharing = g_new0(XpuSharing, 1);
  g_mutex_init(&sharing->lock);
  if (!(sharing->memory = xpu_npu_memory_new(device->npu->npu, whole_pages(buffer), error)) ||
      (for_gpu && !(sharing->route = find_route(buffer, error))) || !fill(buffer, contents, error)) {
    xpu_gpu_memory_free(buffer->block.memory);
    sharing_free(sharing);
    return FALSE;
  }
  buffer->block.size = buffer->size;
  buffer->is_foreign = sharing->route == ROUTE_FROM_NPU || sharing->route == ROUTE_FROM_GPU;
  XPU_LOCKED(&device->runtime->lock);
  device->runtime->counters[XPU_COUNT_IMPORTS] += for_gpu && sharing->route != ROUTE_COPY;
  device->npu->allocations++;
  device->npu->bytes_in_use += buffer->size;
  if (for_gpu && !device->npu->copy_reason)
    device->npu->memory_path = ROUTE_NAMES[sharing->route];
  return TRUE;
}

gboolean xpu_sharing_clear(XpuBuffer *buffer)
{
  XpuDevice *device = buffer->device;
  gboolean is_released = !buffer->sharing->is_quarantined;
  sharing_free(buffer->sharing);
  XPU_LOCKED(&device->runtime->lock);
  device->npu->allocations -= is_released;
  device->npu->bytes_in_use -= is_released ? buffer->size : 0;
  return is_released;
}

static gboolean bring_over(XpuBuffer *buffer, gboolean to_npu, GError **error)
{
  XpuSharing *sharing = buffer->sharing;
  gboolean *is_stale = to_npu ? &sharing->npu_is_stale : &sharing->host_is_stale;
  gboolean copies = sharing->route == ROUTE_COPY;
  if (!*is_stale)
    return TRUE;
  if (copies && to_npu)
    memcpy(xpu_npu_memory_data(sharing->memory), buffer->data, buffer->size);
  if (!xpu_npu_memory_sync(sharing->memory, to_npu, error))
    return FALSE;
  if (copies && !to_npu)
    memcpy(buffer->data, xpu_npu_memory_data(sharing->memory), buffer->size);
  *is_stale = FALSE;
  XpuRuntime *runtime = buffer->device->runtime;
  XPU_LOCKED(&runtime->lock);
  runtime->counters[XPU_COUNT_CACHE_MAINTENANCE_BYTES] += buffer->size;
  runtime->counters[XPU_COUNT_CPU_COPIED_BYTES] += copies ? buffer->size : 0;
  return TRUE;
}

gboolean xpu_sharing_claim(XpuBuffer *buffer, XpuSide side, gboolean writes, GError **error)
{
  XpuSharing *sharing = buffer->sharing;
  g_autoptr(GMutexLocker) own = g_mutex_locker_new(&sharing->lock);
  if (sharing->is_quarantined)
    return xpu_fail(error, XPU_ERROR_DEVICE,
                    "a buffer cannot be used again: a run that never ended on " XPU_NPU_NAME
                    " may still write it");
  if (!bring_over(buffer, side == XPU_SIDE_NPU, error))
    return FALSE;
  *(side == XPU_SIDE_NPU ? &sharing->host_is_stale : &sharing->npu_is_stale) |= writes;
  return TRUE;
}

XpuNpuMemory *xpu_sharing_memory(XpuBuffer *buffer)
{
  return buffer->sharing->memory;
}

gboolean xpu_sharing_is_imported(XpuBuffer *buffer)
{
  return buffer->sharing->route == ROUTE_FROM_GPU;
}

gboolean xpu_sharing_give_up_import(XpuBuffer *buffer, GError **error)
{
  XpuDevice *device = buffer->device;
  XpuSharing *sharing = buffer->sharing;
  g_autoptr(GMutexLocker) own = g_mutex_locker_new(&sharing->lock);
  g_mutex_lock(&device->runtime->lock);
  device->npu->imports_are_useless = TRUE;
  g_mutex_unlock(&device->runtime->lock);
  XpuNpuMemory *memory = note_copying(device, REFUSED_AT_SUBMIT, error) && bring_over(buffer, FALSE, error)
                             ? xpu_npu_memory_new(device->npu->npu, whole_pages(buffer), error)
                             : NULL;
  if (!memory)
    return FALSE;
  xpu_npu_memory_free(sharing->memory);
  sharing->memory = memory;
  sharing->route = ROUTE_COPY;
  sharing->npu_is_stale = TRUE;
  return TRUE;
}

void xpu_sharing_quarantine(XpuBuffer *buffer)
{
  XPU_LOCKED(&buffer->sharing->lock);
  buffer->sharing->is_quarantined = TRUE;
}
