#include "runtime/buffer.h"

#include "base/error.h"
#include "runtime/shared-model.h"
#include "runtime/sharing.h"

static gboolean try_charge(XpuRuntime *runtime, guint64 size, guint64 *budget, guint64 *charged)
{
  XPU_LOCKED(&runtime->lock);
  *budget = runtime->settings.budget;
  *charged = runtime->charged;
  gboolean fits = !*budget || *charged + size <= *budget;
  runtime->charged += fits ? size : 0;
  return fits;
}

static gboolean charge(XpuRuntime *runtime, guint64 size, GError **error)
{
  guint64 budget, charged;
  while (!try_charge(runtime, size, &budget, &charged)) {
    if (size > budget)
      return xpu_fail(error, XPU_ERROR_BUDGET,
                      "%" G_GUINT64_FORMAT
                      " bytes are more than the whole memory-budget of %" G_GUINT64_FORMAT,
                      size, budget);
    if (!xpu_shared_models_evict(runtime))
      return xpu_fail(error, XPU_ERROR_BUDGET,
                      "%" G_GUINT64_FORMAT " bytes do not fit the memory-budget of %" G_GUINT64_FORMAT
                      ": %" G_GUINT64_FORMAT " are in use, and no model is idle",
                      size, budget, charged);
  }
  return TRUE;
}

static void settle_charge(XpuRuntime *runtime, gint64 size, gboolean allocated)
{
  XPU_LOCKED(&runtime->lock);
  guint64 *counters = runtime->counters;
  runtime->charged -= allocated ? 0 : size;
  counters[XPU_COUNT_ALLOCATIONS] += allocated;
  counters[XPU_COUNT_LIVE_BYTES] += allocated ? size : 0;
  counters[XPU_COUNT_PEAK_BYTES] = MAX(counters[XPU_COUNT_PEAK_BYTES], counters[XPU_COUNT_LIVE_BYTES]);
}

static XpuBuffer *wrap(XpuDevice *device, const XpuBlock *block)
{
  char *data = xpu_gpu_memory_data(block->memory);
  XpuBuffer buffer = {xpu_device_ref(device), *block, block->size, data ? data + block->offset : NULL};
  return g_atomic_rc_box_dup(sizeof buffer, &buffer);
}

static XpuBuffer *allocate(XpuDevice *device, gint64 size, XpuPlace place, gboolean alone, GError **error)
{
  XpuBlock block;
  size = size > 0 ? size : 4; /* Vulkan has no empty buffers. */
  if (!charge(device->runtime, size, error))
    return NULL;
  gboolean allocated = xpu_pool_take(device->pool, size, place, alone, &block, error);
  settle_charge(device->runtime, size, allocated);
  return allocated ? wrap(device, &block) : NULL;
}

XpuBuffer *xpu_buffer_new(XpuDevice *device, gint64 size, XpuPlace place, GError **error)
{
  return allocate(device, size, place, FALSE, error);
}

XpuBuffer *xpu_buffer_new_staging(XpuDevice *device, gint64 size, GError **error)
{
  XpuGpuMemory *memory = xpu_gpu_memory_new(device->gpu, size, XPU_PLACE_HOST, error);
  return memory ? wrap(device, &(XpuBlock){.memory = memory, .size = size}) : NULL;
}

XpuBuffer *xpu_buffer_new_dma_buf(XpuDevice *device, gint64 size, XpuPlace place, int *fd, GError **error)
{
  g_autoptr(XpuBuffer) buffer = allocate(device, size, place, TRUE, error);
  if (!buffer || (*fd = xpu_buffer_export(buffer, error)) < 0)
    return NULL;
  buffer->is_foreign = TRUE;
  return g_steal_pointer(&buffer);
}

XpuBuffer *xpu_buffer_new_for_npu(XpuDevice *device, gint64 size, gboolean for_gpu, const void *contents,
                                  GError **error)
{
  XpuBuffer buffer = {device, .size = size};
  if (!xpu_device_open_npu(device, error) || !charge(device->runtime, size, error))
    return NULL;
  gboolean allocated = xpu_sharing_init(&buffer, for_gpu, contents, error);
  settle_charge(device->runtime, size, allocated);
  if (!allocated)
    return NULL;
  xpu_device_ref(device);
  return g_atomic_rc_box_dup(sizeof buffer, &buffer);
}

XpuBuffer *xpu_buffer_adopt(XpuDevice *device, XpuGpuMemory *memory, gboolean is_foreign)
{
  if (!memory)
    return NULL;
  XpuBuffer *buffer = wrap(device, &(XpuBlock){.memory = memory, .size = xpu_gpu_memory_size(memory)});
  buffer->is_foreign = is_foreign;
  XPU_LOCKED(&device->runtime->lock);
  device->runtime->counters[XPU_COUNT_ALLOCATIONS]++;
  device->runtime->counters[XPU_COUNT_IMPORTS]++;
  return buffer;
}

XpuBuffer *xpu_buffer_ref(XpuBuffer *buffer)
{
  return g_atomic_rc_box_acquire(buffer);
}

/* Returns whether the pool may keep the memory. Under a budget, it holds none that is idle. */
static gboolean refund(XpuRuntime *runtime, gint64 size)
{
  XPU_LOCKED(&runtime->lock);
  runtime->charged -= size;
  runtime->counters[XPU_COUNT_LIVE_BYTES] -= size;
  return !runtime->settings.budget;
}

static void buffer_clear(gpointer data)
{
  XpuBuffer *buffer = data;
  XpuDevice *device = buffer->device;
  if (buffer->block.page)
    xpu_pool_give_back(device->pool, &buffer->block,
                       refund(device->runtime, buffer->size) && !g_atomic_int_get(&buffer->was_exported));
  else
    xpu_gpu_memory_free(buffer->block.memory);
  if (buffer->sharing && xpu_sharing_clear(buffer))
    refund(device->runtime, buffer->size);
  if (buffer->release_owner && !xpu_gpu_is_hung(device->gpu))
    buffer->release_owner(buffer->owner);
  g_free(buffer->poison_cause);
  xpu_device_unref(device);
}

void xpu_buffer_unref(XpuBuffer *buffer)
{
  if (buffer)
    g_atomic_rc_box_release_full(buffer, buffer_clear);
}

int xpu_buffer_export(XpuBuffer *buffer, GError **error)
{
  g_atomic_int_set(&buffer->was_exported, TRUE);
  return xpu_gpu_memory_export(buffer->block.memory, error);
}

gboolean xpu_buffer_reserve(XpuBuffer **buffer, XpuDevice *device, gint64 size, XpuPlace place,
                            GError **error)
{
  if (*buffer && (*buffer)->size >= size)
    return TRUE;
  xpu_buffer_unref(*buffer);
  *buffer = xpu_buffer_new(device, size, place, error);
  return *buffer != NULL;
}
