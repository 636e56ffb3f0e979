/* How the elements of a pipeline come to share one runtime, and those of a stream one device. */
#pragma once

#include "api/private.h"

/* In this order: the runtime that was set on the element, a neighbour's, the one that the application or a
 * bin gives when asked, and the pipeline's own, which is made if need be. */
GstXpuRuntime *gst_xpu_context_find_runtime(GstElement *element);
/* @name is a device's, or "auto". That gives a neighbour's device; or else the GPU that frames are decoded
 * on; or else, among the best GPUs, the one with the fewest streams. */
XpuDevice *gst_xpu_context_open_device(GstElement *element, GstXpuRuntime *runtime, const char *name,
                                       GError **error);
/* Answers a neighbour, if that is what @query is. */
gboolean gst_xpu_context_answer(GstQuery *query, GstXpuRuntime *runtime, const XpuDevice *device);

/* The outermost bin, or else the element itself. */
GstElement *gst_xpu_context_top(GstElement *element);
