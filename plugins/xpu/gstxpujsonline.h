/* Metadata as lines of JSON. docs/elements.md gives the format. */
#pragma once

#include "analytics/objects.h"

/* What a line says of its frame. */
typedef struct {
  char *stream; /* or NULL */
  guint64 frame;
  GstClockTime pts;
  int width, height; /* 0 when the caps have none */
  gboolean inferred, is_truncated;
  gint64 capture_time;  /* as g_get_real_time(), or 0 */
  gboolean was_cropped; /* since its objects were found, so they are cut to this: */
  int visible_width, visible_height;
} GstXpuJsonLine;

/* What a line says of a track. */
typedef struct {
  char *object; /* from gst_xpu_json_object() */
  GstClockTime first_pts, last_pts;
} GstXpuJsonSighting;

/* Each has its line ending. */
char *gst_xpu_json_frame_line(const GstXpuJsonLine *line, GstBuffer *buffer, gboolean include_tensors);
char *gst_xpu_json_start_line(const GstXpuJsonLine *line, const GstXpuJsonSighting *sighting);
char *gst_xpu_json_end_line(const GstXpuJsonLine *line, const GstXpuJsonSighting *sighting);
/* With no event yet. @object is from gst_xpu_json_object(). */
char *gst_xpu_json_object_line(const GstXpuJsonLine *line, const char *object);

/* FALSE for an object that a crop has taken away, which gets no mention. */
gboolean gst_xpu_json_find_box(const GstXpuJsonLine *line, const XpuObject *object, GstVideoRectangle *box);
char *gst_xpu_json_object(const GstXpuJsonLine *line, const XpuObjects *objects, const XpuObject *object);
