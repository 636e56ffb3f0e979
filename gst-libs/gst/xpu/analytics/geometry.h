/* A meta that says what the coordinates of a frame's results refer to. It has the tags of GStreamer's
 * analytics meta, so an element that moves the picture does the same to both: it transforms them or drops
 * them. An element that crops in place touches neither, which shows as a crop that is not the one noted here.
 */
#pragma once

#include "base/affine.h"

#include <gst/video/video.h>

typedef struct {
  GstVideoRectangle visible; /* the part of the buffer from whose corner the coordinates count */
  double shift_x, shift_y;   /* that they lack, since a crop came before another element moved them */
  gboolean was_cropped;      /* so objects may lie outside */
  double slack_x, slack_y;   /* by which they may be off: before 1.28, scalers do not tell of their borders */
  guint n_objects;           /* that the frame has at the least */
  /* From the unit square that stands for the buffer that was first inferred, to this buffer's pixels. It
   * changes when the picture is moved in another way than before. */
  XpuAffine from_original;
  gboolean is_broken; /* The way from the original is not known, so that starts at a later buffer. */
} XpuGeometry;

/* NULL when the buffer has none. It may be changed if the buffer is writable. */
XpuGeometry *xpu_geometry_get(GstBuffer *buffer);
void xpu_geometry_set(GstBuffer *buffer, const XpuGeometry *geometry);
/* That of results which are made on this buffer as it is. The caps have this size. */
XpuGeometry xpu_geometry_fresh(GstBuffer *buffer, int width, int height);
#if GST_CHECK_VERSION(1, 28, 0)
/* From the pixels of an element's input to those of its output. */
XpuAffine xpu_geometry_of_matrix(const GstVideoMetaTransformMatrix *how);
#endif
