/* Draws the zones, lines and counts that xpuevents has put on a frame. */
#pragma once

#include "overlay/captions.h"

#include <gst/gst.h>

gboolean xpu_zones_are_on(GstBuffer *frame);
/* @captions is NULL for no text. */
void xpu_zones_draw(XpuScene *scene, GstBuffer *frame, int line_width, XpuCaptions *captions);
