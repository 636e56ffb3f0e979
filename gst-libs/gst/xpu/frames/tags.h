/* Follows a stream's tag image-orientation by the rules of videoflip, so that a model sees what a player
 * shows. */
#pragma once

#include "base/orientation.h"

#include <gst/gst.h>

/* Start with it zeroed. */
typedef struct {
  char *stream_id;
  XpuOrientation global, own;
  gboolean has_own; /* The stream's own tag overrules the global one. */
} XpuOrientationTags;

/* Takes any event. A value that is no orientation counts as no tag, and is an error. */
gboolean xpu_orientation_tags_see(XpuOrientationTags *tags, GstEvent *event, GError **error);
/* It is then as at the start. */
void xpu_orientation_tags_clear(XpuOrientationTags *tags);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(XpuOrientationTags, xpu_orientation_tags_clear)

static inline XpuOrientation xpu_orientation_tags_get(const XpuOrientationTags *tags)
{
  return tags->has_own ? tags->own : tags->global;
}

/* Replaces *@sample by one that notes what the events that @pad has had come to. */
void xpu_sample_take_orientation(GstSample **sample, GstPad *pad);
XpuOrientation xpu_sample_orientation(GstSample *sample);
