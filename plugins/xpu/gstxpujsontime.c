#include "gstxpujsontime.h"

static gint64 read_reference(GstBuffer *frame)
{
  /* PTP's timestamps are left out: they count leap seconds, and do not say how many. */
  static const struct {
    const char *name;
    gint64 seconds_before_1970;
  } EPOCHS[] = {{"timestamp/x-unix", 0}, {"timestamp/x-ntp", 2208988800}};
  GstMeta *meta;
  for (gpointer state = NULL;
       (meta = gst_buffer_iterate_meta_filtered(frame, &state, GST_REFERENCE_TIMESTAMP_META_API_TYPE));) {
    const GstReferenceTimestampMeta *stamp = (GstReferenceTimestampMeta *)meta;
    for (guint i = 0; i < G_N_ELEMENTS(EPOCHS) && gst_caps_get_size(stamp->reference); i++) {
      gint64 time = (gint64)(stamp->timestamp / GST_USECOND) - EPOCHS[i].seconds_before_1970 * G_USEC_PER_SEC;
      if (gst_structure_has_name(gst_caps_get_structure(stamp->reference, 0), EPOCHS[i].name) &&
          GST_CLOCK_TIME_IS_VALID(stamp->timestamp) && time > 0)
        return time;
    }
  }
  return 0;
}

gint64 gst_xpu_capture_time(GstElement *element, const GstSegment *segment, GstBuffer *frame,
                            gboolean is_live)
{
  gint64 reference = read_reference(frame);
  if (reference || !is_live || segment->format != GST_FORMAT_TIME)
    return reference;
  GstClockTime then = gst_segment_to_running_time(segment, GST_FORMAT_TIME, GST_BUFFER_PTS(frame));
  GstClockTime now = gst_element_get_current_running_time(element);
  if (!GST_CLOCK_TIME_IS_VALID(then) || !GST_CLOCK_TIME_IS_VALID(now))
    return 0;
  return g_get_real_time() - GST_CLOCK_DIFF(then, now) / (gint64)GST_USECOND;
}
