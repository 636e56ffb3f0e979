/* The categories of GStreamer's debug log. A file chooses one with
 *
 *   #define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MEMORY)
 *
 * Use INFO for what is decided once, DEBUG for what may change from frame to frame, and LOG for each frame or
 * kernel. While a level is off, GStreamer's macros evaluate none of their arguments. */
#pragma once

#include <gst/gst.h>

typedef enum {
  XPU_LOG_DEVICE,
  XPU_LOG_MODEL,
  XPU_LOG_DECODER,
  XPU_LOG_MEMORY,
  XPU_LOG_BATCH,
  XPU_LOG_QUEUE,
  XPU_LOG_INFER,
  XPU_LOG_FILTER,
  XPU_LOG_OVERLAY,
  XPU_LOG_TRACK,
  XPU_LOG_EVENTS,
  XPU_LOG_JSON,
  XPU_LOG_RUNTIME,
  XPU_N_LOG_CATEGORIES
} XpuLogCategory;

/* The first call registers them all. */
GstDebugCategory *xpu_log_category(XpuLogCategory category);
/* The one that has the name of the element's factory. */
GstDebugCategory *xpu_log_category_of(gpointer element);
