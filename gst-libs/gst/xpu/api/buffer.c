#include "api/private.h"
#include "base/error.h"
#include "runtime/queue.h"

G_DEFINE_BOXED_TYPE(GstXpuBuffer, gst_xpu_buffer, gst_xpu_buffer_ref, gst_xpu_buffer_unref)

static GstXpuBuffer *wrap(XpuView view)
{
  xpu_buffer_ref(view.buffer);
  return g_atomic_rc_box_dup(sizeof(GstXpuBuffer), &(GstXpuBuffer){view});
}

static gboolean check_size(gsize size, GError **error)
{
  return (size && size <= G_MAXINT64 / 2) ||
         xpu_fail(error, XPU_ERROR_INVALID, "a buffer cannot have %" G_GSIZE_FORMAT " bytes", size);
}

GstXpuBuffer *xpu_buffer_allocate(XpuDevice *device, gsize size, XpuPlace place, GError **error)
{
  g_autoptr(XpuBuffer) buffer =
      check_size(size, error) ? xpu_buffer_new(device, (gint64)size, place, error) : NULL;
  return buffer ? wrap(xpu_buffer_view(buffer)) : NULL;
}

GstXpuBuffer *gst_xpu_buffer_new(GstXpuDevice *device, gsize size, GstXpuEngines engines, GError **error)
{
  g_return_val_if_fail(device != NULL && engines != 0, NULL);
  if (engines & GST_XPU_ENGINE_NPU) {
    g_autoptr(XpuBuffer) buffer =
        check_size(size, error)
            ? xpu_buffer_new_for_npu(xpu_device_of(device), (gint64)size, TRUE, NULL, error)
            : NULL;
    return buffer ? wrap(xpu_buffer_view(buffer)) : NULL;
  }
  return xpu_buffer_allocate(xpu_device_of(device), size,
                             engines == GST_XPU_ENGINE_GPU ? XPU_PLACE_EXPORTED : XPU_PLACE_HOST, error);
}

GstXpuBuffer *gst_xpu_buffer_new_view(GstXpuBuffer *buffer, gsize offset, gsize size, GError **error)
{
  g_return_val_if_fail(buffer != NULL, NULL);
  gsize whole = buffer->view.size;
  if (size && size <= whole && offset <= whole - size)
    return wrap((XpuView){buffer->view.buffer, buffer->view.offset + (gint64)offset, (gint64)size});
  xpu_fail(error, XPU_ERROR_INVALID,
           "a buffer of %" G_GSIZE_FORMAT " bytes has no view of %" G_GSIZE_FORMAT " at %" G_GSIZE_FORMAT,
           whole, size, offset);
  return NULL;
}

GstXpuBuffer *gst_xpu_buffer_ref(GstXpuBuffer *buffer)
{
  return g_atomic_rc_box_acquire(buffer);
}

static void buffer_clear(gpointer buffer)
{
  xpu_buffer_unref(((GstXpuBuffer *)buffer)->view.buffer);
}

void gst_xpu_buffer_unref(GstXpuBuffer *buffer)
{
  if (buffer)
    g_atomic_rc_box_release_full(buffer, buffer_clear);
}

gsize gst_xpu_buffer_get_size(GstXpuBuffer *buffer)
{
  g_return_val_if_fail(buffer != NULL, 0);
  return buffer->view.size;
}

gpointer gst_xpu_buffer_map(GstXpuBuffer *buffer, GstMapFlags flags, GError **error)
{
  g_return_val_if_fail(buffer != NULL && flags & GST_MAP_READWRITE, NULL);
  const XpuView *view = &buffer->view;
  if (!view->buffer->data) {
    xpu_fail(error, XPU_ERROR_INVALID, "the buffer was not made for the host. Read it through a channel.");
    return NULL;
  }
  XpuAccess access = {view->buffer, view->offset, view->size, (flags & GST_MAP_WRITE) != 0,
                      (flags & GST_MAP_READ) != 0};
  return xpu_queue_claim_for_host(view->buffer->device->queue, &access, error)
             ? (char *)view->buffer->data + view->offset
             : NULL;
}
