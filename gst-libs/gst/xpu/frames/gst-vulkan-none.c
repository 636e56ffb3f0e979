/* For a GStreamer that was built without Vulkan, and so has no such frames. */
#include "base/error.h"
#include "frames/gst-vulkan.h"

GstObject *xpu_gst_vulkan_new_device(GstElement *element, const XpuGpuInfo *gpu)
{
  return NULL;
}

gboolean xpu_gst_vulkan_is_on(GstObject *device, const XpuGpuInfo *gpu)
{
  return FALSE;
}

void xpu_gst_vulkan_find_queue(GstElement *element)
{
}

gboolean xpu_gst_vulkan_copy(XpuDevice *device, const XpuVideo *video, GstBuffer *frame, GstBuffer **copy,
                             GError **error)
{
  return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                  "gst-xpu was built without GStreamer's Vulkan headers. Put vulkandownload before it");
}
