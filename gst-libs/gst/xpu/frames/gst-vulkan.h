/* GStreamer's own Vulkan device. Ours cannot be shared with it, since it lacks the features of the fast
 * kernels and cannot wrap another. Its library is loaded when the first element asks for it. */
#pragma once

#include "frames/video.h"

#define XPU_GST_VULKAN_DEVICE_CONTEXT_TYPE "gst.vulkan.device"

/* A GstVulkanDevice on @gpu that can export memory, for the elements upstream of @element. NULL when it
 * cannot be had, and then they make their own. */
GstObject *xpu_gst_vulkan_new_device(GstElement *element, const XpuGpuInfo *gpu);
gboolean xpu_gst_vulkan_is_on(GstObject *device, const XpuGpuInfo *gpu);
/* Has copies use the queue that the element's neighbours do. */
void xpu_gst_vulkan_find_queue(GstElement *element);
/* An XpuMemoryType's copy() for GstVulkanImageMemory. If the images' device is not such a one, the copy is in
 * system memory. */
gboolean xpu_gst_vulkan_copy(XpuDevice *device, const XpuVideo *video, GstBuffer *frame, GstBuffer **copy,
                             GError **error);
