/* When a frame was captured. */
#pragma once

#include <gst/gst.h>

/* As g_get_real_time(), or 0 when that is not known. A reference timestamp from the camera goes first.
 * Otherwise the frame of a source that @is_live was captured at its running time, on the clock of @element.
 */
gint64 gst_xpu_capture_time(GstElement *element, const GstSegment *segment, GstBuffer *frame,
                            gboolean is_live);
