/* Where the windows of a convolution or a pool fall. */
#pragma once

#include "onnx/operator.h"

enum { XPU_DEPTH, XPU_HEIGHT, XPU_WIDTH, XPU_SPATIAL_AXES };

/* An input with fewer spatial axes lacks the first ones, which are then 1 long. */
typedef struct {
  int n_axes;
  gint64 size[XPU_SPATIAL_AXES], stride[XPU_SPATIAL_AXES], dilation[XPU_SPATIAL_AXES];
  gint64 pad[XPU_SPATIAL_AXES], far_pad[XPU_SPATIAL_AXES];
  gint64 input[XPU_SPATIAL_AXES], output[XPU_SPATIAL_AXES];
} XpuGeometry;

/* @shape is the input's. @kernel lists the window's size, or is NULL when an attribute does. */
gboolean xpu_geometry_read(XpuOnnxNode *self, const XpuShape *shape, const gint64 *kernel,
                           XpuGeometry *geometry);
/* For a transposed convolution, whose padding is what is cut from the result. */
gboolean xpu_geometry_read_transposed(XpuOnnxNode *self, const XpuShape *shape, const gint64 *kernel,
                                      XpuGeometry *geometry);

/* Over the axes @first and @first + 1. */
XpuWindow xpu_geometry_window(const XpuGeometry *geometry, int first, gint64 groups);
XpuShape xpu_geometry_output_shape(const XpuGeometry *geometry, gint64 batch, gint64 channels);

/* Where a tap of the window at output position @at lies in the input. It may be in the padding. */
static inline gint64 xpu_geometry_source(const XpuGeometry *geometry, int axis, gint64 at, gint64 tap)
{
  return at * geometry->stride[axis] + tap * geometry->dilation[axis] - geometry->pad[axis];
}

/* That for every tap and every output position, as int64 [taps, positions]: along one @axis, */
XpuNode *xpu_geometry_sources(XpuIr *ir, const XpuGeometry *geometry, int axis);
/* or as a row-major offset, which is -1 in the padding. */
XpuNode *xpu_geometry_offsets(XpuIr *ir, const XpuGeometry *geometry);
