/* A time for every frame of a stream, for those who follow objects through it. */
#pragma once

#include <gst/gst.h>

typedef struct {
  GstClockTime frame_duration, next;
} XpuTimeline;

/* Call it before the first frame. A frame rate of 0 is taken as 30. */
void xpu_timeline_set_rate(XpuTimeline *timeline, int frames, int seconds);
/* The running time, as in the metadata of GStreamer's own tracker, which also rises through loops and in
 * reverse. A frame that has none follows the one before. */
GstClockTime xpu_timeline_advance(XpuTimeline *timeline, const GstSegment *segment, GstBuffer *frame);
