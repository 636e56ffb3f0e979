/* Where a frame lies in its GstBuffer, checked against the buffer's size. */
#pragma once

#include "frames/video.h"

typedef struct {
  gint64 offset, size; /* within the GstBuffer */
  gint64 stride;       /* in bytes; of a tiled format, its tiles across and down, as GStreamer packs them */
  gint64 row_bytes, rows;
} XpuPlane;

typedef struct {
  const GstVideoFormatInfo *pixels;
  int width, height; /* of a buffer with one field, the height is that field's */
  XpuPlane planes[XPU_MAX_PLANES];
  GstVideoRectangle visible;
  XpuScan scan;
  XpuFields fields;
} XpuPlanes;

gboolean xpu_planes_find(XpuPlanes *self, const XpuVideo *video, GstBuffer *buffer, GError **error);
/* Those of its samples, without padding. */
gint64 xpu_planes_bytes(const XpuPlanes *self);
