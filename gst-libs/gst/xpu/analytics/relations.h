/* What GStreamer's GstAnalyticsRelationMeta lacks. Buffers must be writable. */
#pragma once

#include <gst/analytics/analytics.h>

/* Returns the buffer's meta, or a new one, ready for @count more entries. Its table of relations is a square,
 * and GStreamer copies all of that whenever it runs out of room, which by default is after every five
 * entries. An entry keeps its id, but not its meta. */
GstAnalyticsRelationMeta *xpu_relations_reserve(GstBuffer *buffer, gsize count);
/* Moves every box, mask, keypoint and depth map. */
void xpu_relations_move(GstBuffer *buffer, int dx, int dy);
void xpu_relations_relabel(GstAnalyticsODMtd *object, GQuark label);
