/* A meta by which an xpuinfer says that a frame looks like an earlier one that its model saw. */
#pragma once

#include "analytics/marks.h"

/* Call it once, before the others. */
void xpu_stillness_register(void);
/* @element is that of its marks, and the earlier frame came @duration before. The two differ by at most
 * @change, which is an area in the unit square of XpuGeometry's original, or INFINITY. @frame is writable. */
void xpu_stillness_add(GstBuffer *frame, guint element, GstClockTime duration, double change);
/* The duration, or GST_CLOCK_TIME_NONE when @element has not found the frame still. */
GstClockTime xpu_stillness_get(GstBuffer *frame, guint element);
/* INFINITY unless @element has compared the frame with the last that its model saw, and skipped it. */
double xpu_stillness_get_change(GstBuffer *frame, guint element);
