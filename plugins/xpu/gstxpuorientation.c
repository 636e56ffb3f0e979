#include "gstxpuorientation.h"

#include "gstxpuerror.h"

#include "base/log.h"

#define GST_CAT_DEFAULT xpu_log_category_of(element)

gboolean gst_xpu_orientation_see(GstXpuOrientation *self, gpointer element, GstEvent *event)
{
  g_autoptr(GError) fault = NULL;
  XpuOrientation before = gst_xpu_orientation_get(self);
  /* Players pass over such a tag too, so the stream can go on. */
  if (!xpu_orientation_tags_see(&self->tags, event, &fault) && !self->has_warned) {
    gst_xpu_post_warning(element, "%s. It is ignored.", fault->message);
    self->has_warned = TRUE;
  }
  XpuOrientation now = gst_xpu_orientation_get(self);
  if (now != before)
    GST_DEBUG_OBJECT(element, "its frames are %s from this %s event on", xpu_orientation_name(now),
                     GST_EVENT_TYPE_NAME(event));
  return now != before;
}

void gst_xpu_orientation_clear(GstXpuOrientation *self)
{
  xpu_orientation_tags_clear(&self->tags);
  self->has_warned = FALSE;
}
