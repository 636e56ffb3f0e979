#include "analytics/timeline.h"

enum { ASSUMED_FRAME_RATE = 30 };

void xpu_timeline_set_rate(XpuTimeline *timeline, int frames, int seconds)
{
  timeline->frame_duration =
      frames > 0 ? gst_util_uint64_scale_int(GST_SECOND, seconds, frames) : GST_SECOND / ASSUMED_FRAME_RATE;
}

GstClockTime xpu_timeline_advance(XpuTimeline *timeline, const GstSegment *segment, GstBuffer *frame)
{
  GstClockTime time = GST_BUFFER_PTS(frame);
  if (segment->format == GST_FORMAT_TIME)
    time = gst_segment_to_running_time(segment, GST_FORMAT_TIME, time);
  if (!GST_CLOCK_TIME_IS_VALID(time))
    time = timeline->next;
  timeline->next =
      time + (GST_BUFFER_DURATION_IS_VALID(frame) ? GST_BUFFER_DURATION(frame) : timeline->frame_duration);
  return time;
}
