/* How the elements of a pipeline come to share one runtime. */
#pragma once

#include "api/private.h"

/* In this order: the runtime that was set on the element, a neighbour's, the one that the application or a
 * bin gives when asked, and the pipeline's own, which is made if need be. */
GstXpuRuntime *gst_xpu_context_find_runtime(GstElement *element);
/* Answers a neighbour, if that is what @query is. @is_named says that the user chose the device. */
gboolean gst_xpu_context_answer(GstQuery *query, GstXpuRuntime *runtime, const XpuDevice *device,
                                gboolean is_named);

/* The outermost bin, or else the element itself. */
GstElement *gst_xpu_context_top(GstElement *element);
