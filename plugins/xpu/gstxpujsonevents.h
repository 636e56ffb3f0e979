/* Turns frames into a line for each event of xpuevents, among those for the tracks' starts and ends.
 *
 * A line that names a snapshot is held back until that is on the disk, and so are all after it. */
#pragma once

#include "gstxpujsontracks.h"

typedef struct GstXpuJsonEvents GstXpuJsonEvents;

/* It borrows both. @element posts its warnings. */
GstXpuJsonEvents *gst_xpu_json_events_new(GstElement *element, GstXpuJsonTracks *tracks);
void gst_xpu_json_events_free(GstXpuJsonEvents *events);

/* These two add to @lines, in place of the functions of the tracks. @flushed is the last frame before a
 * flush, if one came before this frame; or NULL. */
void gst_xpu_json_events_update(GstXpuJsonEvents *events, const GstXpuJsonLine *flushed,
                                const GstXpuJsonLine *line, GstBuffer *buffer, GPtrArray *lines);
void gst_xpu_json_events_end_all(GstXpuJsonEvents *events, const GstXpuJsonLine *line, GPtrArray *lines);
