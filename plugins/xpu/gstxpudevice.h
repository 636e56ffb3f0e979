/* Which GPU an element gets. From any thread, with no lock held. */
#pragma once

#include "runtime/device.h"

#include <gst/gst.h>

/* What the pipeline round an element with device=auto calls for, or NULL: a device that the user has named
 * for a neighbour, or else the GPU that the frames are decoded on. Sets *@is_named for the first. */
char *gst_xpu_device_find_required(GstElement *element, gboolean *is_named);
/* @name is a GPU's, or "auto", "cpu" or "npu". Those give the required device; or else a neighbour's; or
 * else, among the best GPUs, the one with the fewest streams. */
XpuDevice *gst_xpu_device_open_for(GstElement *element, XpuRuntime *runtime, const char *name,
                                   gboolean *is_named, GError **error);
/* Gives GStreamer's Vulkan elements upstream a device on the GPU of that @name, if they ask so in @query and
 * downstream has none. They ask before the element has started. */
gboolean gst_xpu_device_answer_vulkan(GstElement *element, const char *name, GstQuery *query);

/* Whether the GPU is left open. With ONNX Runtime, one still prepares the frames and decodes the results. */
static inline gboolean gst_xpu_device_is_auto(const char *name)
{
  return !name || g_str_equal(name, "auto") || xpu_provider_is_device(name);
}
