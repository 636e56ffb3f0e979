/* Which way up an element's frames are. For the streaming thread. */
#pragma once

#include "frames/tags.h"

/* Start with it zeroed. */
typedef struct {
  XpuOrientationTags tags;
  gboolean has_warned;
} GstXpuOrientation;

/* Takes each serialised event. Returns whether the frames from now on are turned otherwise than before. */
gboolean gst_xpu_orientation_see(GstXpuOrientation *self, gpointer element, GstEvent *event);
/* For when the element stops. */
void gst_xpu_orientation_clear(GstXpuOrientation *self);

static inline XpuOrientation gst_xpu_orientation_get(const GstXpuOrientation *self)
{
  return xpu_orientation_tags_get(&self->tags);
}
