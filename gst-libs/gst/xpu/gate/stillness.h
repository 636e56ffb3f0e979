/* A meta by which an xpuinfer says that a frame looks like an earlier one that its model saw. */
#pragma once

#include "analytics/marks.h"

/* Call it once, before the others. */
void xpu_stillness_register(void);
/* @element is that of its marks, and the earlier frame came @duration before. @frame is writable. */
void xpu_stillness_add(GstBuffer *frame, guint element, GstClockTime duration);
/* The duration, or GST_CLOCK_TIME_NONE when @element has not found the frame still. */
GstClockTime xpu_stillness_get(GstBuffer *frame, guint element);
