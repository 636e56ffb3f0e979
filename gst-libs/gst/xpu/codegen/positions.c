#include "codegen/positions.h"

void xpu_write_pixel_position(XpuCode *code, const XpuNode *node, const XpuIndex *pixel, XpuPosition position)
{
  XpuShape pixels = node->shape;
  pixels.dims[1] = 1;
  xpu_index_unravel(code, pixel, &pixels, position);
}

/* @axis is 0 for the vertical. */
static const XpuIndex *under_tap(XpuCode *code, const XpuNode *node, int axis, const XpuIndex *output,
                                 const XpuIndex *tap, const char **inside)
{
  const XpuWindow *window = &node->window;
  const XpuIndex *shift = xpu_index_affine(code, tap, window->dilation[axis], -window->pad[axis]);
  return xpu_index_within(code, xpu_index_mad(code, output, window->stride[axis], shift),
                          node->inputs[0]->shape.dims[2 + axis], inside);
}

gboolean xpu_write_tap_position(XpuCode *code, const XpuNode *node, const XpuIndex *tap, XpuPosition position,
                                const char **inside)
{
  const XpuIndex *column, *row = xpu_index_divide(code, tap, node->window.size[1], &column);
  position[2] = under_tap(code, node, 0, position[2], row, inside);
  position[3] = under_tap(code, node, 1, position[3], column, inside);
  return position[2] && position[3];
}

gboolean xpu_write_line_position(XpuCode *code, const XpuNode *node, const XpuIndex *column,
                                 XpuPosition position, const char **inside)
{
  const gint64 *dims = node->inputs[0]->shape.dims;
  const XpuIndex *line =
      xpu_index_affine(code, xpu_index_variable(code, "y", G_MAXINT32), 1, -node->window.pad[0]);
  position[0] = xpu_index_variable(code, "image", dims[0]);
  position[2] = xpu_index_within(code, line, dims[2], inside);
  position[3] = under_tap(code, node, 1, xpu_index_variable(code, "x", node->shape.dims[3]), column, inside);
  return position[2] && position[3];
}

const XpuIndex *xpu_write_lane_vector(XpuCode *code, gint64 slices)
{
  enum { PLACES = XPU_SLICE_TERMS / XPU_LANES };
  return xpu_index_mad(code, xpu_index_variable(code, "slice", slices), PLACES,
                       xpu_index_variable(code, "place", PLACES));
}
