/* What a GstXpuAsync says of its caps. From any thread. */
#pragma once

#include "gstxpuasync.h"

typedef struct {
  GstPad *sink, *source;
} GstXpuPads;

/* These two answer a caps query and an accept-caps query on @pad. */
gboolean gst_xpu_caps_answer(GstXpuAsync *self, const GstXpuPads *pads, GstPad *pad, GstQuery *query);
gboolean gst_xpu_caps_accept(GstPad *pad, GstQuery *query);
/* Takes the caps @event of an element that passes frames on, and gives the one for downstream. */
GstEvent *gst_xpu_caps_extend_event(GstXpuAsync *self, GstEvent *event);
