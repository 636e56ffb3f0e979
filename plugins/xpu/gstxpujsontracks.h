/* Turns frames into a line for each track's start and end. */
#pragma once

#include "gstxpujsonline.h"

typedef GTree GstXpuJsonTracks; /* those that have started and not ended */

GstXpuJsonTracks *gst_xpu_json_tracks_new(void);
void gst_xpu_json_tracks_free(GstXpuJsonTracks *tracks);

/* The track's object as it was last detected, or NULL. */
const char *gst_xpu_json_tracks_find_object(GstXpuJsonTracks *tracks, guint64 id);

/* These three add to @lines. The first two are for each frame, in either order: one adds the starts, and the
 * other the ends. */
void gst_xpu_json_tracks_note(GstXpuJsonTracks *tracks, const GstXpuJsonLine *line, GstBuffer *buffer,
                              GPtrArray *lines);
void gst_xpu_json_tracks_end_absent(GstXpuJsonTracks *tracks, const GstXpuJsonLine *line, GstBuffer *buffer,
                                    GPtrArray *lines);
void gst_xpu_json_tracks_end_all(GstXpuJsonTracks *tracks, const GstXpuJsonLine *line, GPtrArray *lines);
