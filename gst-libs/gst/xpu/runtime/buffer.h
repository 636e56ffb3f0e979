/* Memory that a device can use. Reference-counted and thread-safe. */
#pragma once

#include "runtime/device.h"

typedef struct XpuSharing XpuSharing;

typedef struct {
  XpuDevice *device;
  XpuBlock block; /* with no page when it is imported, or for staging */
  gint64 size;
  void *data;          /* NULL unless it is on the host */
  gboolean is_foreign; /* other devices use it too, so each run takes it from them and gives it back */
  gboolean is_scratch; /* no run reads what an earlier run left in it */
  gboolean was_exported;
  gpointer owner; /* of imported memory */
  GDestroyNotify release_owner;
  XpuSharing *sharing; /* NULL unless the NPU can use it */

  /* Under the lock of the device's queue: the bytes that a run should have written, and did not. */
  gint64 poison_start, poison_end;
  char *poison_cause; /* the message of the last such run's own fault */
} XpuBuffer;

/* Charges the budget, which may evict idle models. The contents are undefined. */
XpuBuffer *xpu_buffer_new(XpuDevice *device, gint64 size, XpuPlace place, GError **error);
/* Host memory for the runtime's own use, for a moment. It is neither charged nor counted. */
XpuBuffer *xpu_buffer_new_staging(XpuDevice *device, gint64 size, GError **error);
/* One that is all of a new dma-buf, on a device that exports them. @place is one that has an fd. */
XpuBuffer *xpu_buffer_new_dma_buf(XpuDevice *device, gint64 size, XpuPlace place, int *fd, GError **error);
/* One that the NPU and the host can use, and the GPU too if it is @for_gpu. It starts as @contents, or as
 * zeros. */
XpuBuffer *xpu_buffer_new_for_npu(XpuDevice *device, gint64 size, gboolean for_gpu, const void *contents,
                                  GError **error);
/* Takes imported @memory, and returns NULL if that is. It is someone else's, so the budget is not charged. */
XpuBuffer *xpu_buffer_adopt(XpuDevice *device, XpuGpuMemory *memory, gboolean is_foreign);
XpuBuffer *xpu_buffer_ref(XpuBuffer *buffer);
void xpu_buffer_unref(XpuBuffer *buffer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuBuffer, xpu_buffer_unref)

/* A new fd for the page that a buffer in XPU_PLACE_EXPORTED lies in, or -1. */
int xpu_buffer_export(XpuBuffer *buffer, GError **error);
/* Makes *@buffer one of at least @size, unless it is already. */
gboolean xpu_buffer_reserve(XpuBuffer **buffer, XpuDevice *device, gint64 size, XpuPlace place,
                            GError **error);

/* Bytes of a buffer. It holds no reference. */
typedef struct {
  XpuBuffer *buffer;
  gint64 offset, size;
} XpuView;

static inline XpuView xpu_buffer_view(XpuBuffer *buffer)
{
  return (XpuView){buffer, 0, buffer->size};
}

static inline XpuGpuRange xpu_view_range(const XpuView *view)
{
  return (XpuGpuRange){view->buffer->block.memory, view->buffer->block.offset + view->offset, view->size};
}
