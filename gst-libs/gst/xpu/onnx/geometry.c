#include "onnx/geometry.h"

#include "base/numbers.h"

enum { MAX_WINDOW_EXTENT = 1 << 14 };

/* Reads a value for each of @n_axes into @near, and then into @far if there is one. They hold defaults. */
static void read_list(XpuOnnxNode *self, int n_axes, const char *name, gint64 least, gint64 *near,
                      gint64 *far)
{
  XpuInts list = xpu_onnx_node_ints(self, name, -1);
  if (list.length && list.length != (far ? 2 : 1) * n_axes)
    xpu_onnx_node_invalid(self, "has %d %s for %d spatial axes", list.length, name, n_axes);
  for (int i = 0; i < list.length && !xpu_onnx_node_failed(self); i++) {
    if (list.at[i] < least || list.at[i] > MAX_WINDOW_EXTENT)
      xpu_onnx_node_invalid(self, "has %" G_GINT64_FORMAT " in its %s", list.at[i], name);
    (far && i >= n_axes ? far : near)[XPU_SPATIAL_AXES - n_axes + i % n_axes] = list.at[i];
  }
}

typedef enum { EXPLICIT, VALID, SAME_UPPER, SAME_LOWER } Padding;

static Padding read_padding(XpuOnnxNode *self)
{
  return xpu_onnx_node_choice(self, "auto_pad",
                              (const char *[]){"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL});
}

static gboolean read_window(XpuOnnxNode *self, const XpuShape *shape, const gint64 *kernel,
                            XpuGeometry *geometry)
{
  int n_axes = shape->rank - 2, first = XPU_SPATIAL_AXES - n_axes;
  if (n_axes < 1 || first < 0) {
    xpu_onnx_node_refuse(self, "an input of %d dimensions", shape->rank);
    return FALSE;
  }
  *geometry = (XpuGeometry){n_axes, .size = {1, 1, 1}, .stride = {1, 1, 1}, .dilation = {1, 1, 1},
                            .input = {1, 1, 1}};
  memcpy(geometry->input + first, shape->dims + 2, n_axes * sizeof(gint64));
  if (kernel)
    memcpy(geometry->size + first, kernel, n_axes * sizeof(gint64));
  else
    read_list(self, n_axes, "kernel_shape", 1, geometry->size, NULL);
  read_list(self, n_axes, "strides", 1, geometry->stride, NULL);
  read_list(self, n_axes, "dilations", 1, geometry->dilation, NULL);
  read_list(self, n_axes, "pads", 0, geometry->pad, geometry->far_pad);
  for (int i = 0; i < XPU_SPATIAL_AXES && !xpu_onnx_node_failed(self); i++)
    if (geometry->size[i] * geometry->dilation[i] > XPU_MAX_ELEMENTS)
      xpu_onnx_node_invalid(self, "has too large a window");
  return !xpu_onnx_node_failed(self);
}

static gboolean fit_axis(XpuOnnxNode *self, XpuGeometry *geometry, int i)
{
  Padding padding = read_padding(self);
  gint64 size = geometry->input[i], stride = geometry->stride[i];
  gint64 extent = (geometry->size[i] - 1) * geometry->dilation[i] + 1;
  if (padding != EXPLICIT) {
    gint64 total = padding == VALID ? 0 : MAX((xpu_div_up(size, stride) - 1) * stride + extent - size, 0);
    geometry->pad[i] = (total + (padding == SAME_LOWER)) / 2;
    geometry->far_pad[i] = total - geometry->pad[i];
  }
  gint64 slack = size + geometry->pad[i] + geometry->far_pad[i] - extent;
  gint64 steps = xpu_div_down(slack, stride);
  /* Rounding up adds a last window only if it starts inside the input or the near padding. */
  if (xpu_onnx_node_int(self, "ceil_mode", 0) && slack % stride &&
      (steps + 1) * stride < size + geometry->pad[i])
    steps++;
  geometry->output[i] = steps + 1;
  return steps >= 0 && geometry->size[i] >= 1;
}

static gboolean check_output(XpuOnnxNode *self, const XpuShape *shape, const XpuGeometry *geometry)
{
  XpuShape output = xpu_geometry_output_shape(geometry, shape->dims[0], 1);
  if (!xpu_shape_is_valid(&output))
    xpu_onnx_node_invalid(self, "would have too large a result");
  return !xpu_onnx_node_failed(self);
}

gboolean xpu_geometry_read(XpuOnnxNode *self, const XpuShape *shape, const gint64 *kernel,
                           XpuGeometry *geometry)
{
  if (!read_window(self, shape, kernel, geometry))
    return FALSE;
  for (int i = 0; i < XPU_SPATIAL_AXES; i++)
    if (!fit_axis(self, geometry, i))
      xpu_onnx_node_invalid(self, "has a window that does not fit its input %s", xpu_shape_text(shape).text);
  return check_output(self, shape, geometry);
}

gboolean xpu_geometry_read_transposed(XpuOnnxNode *self, const XpuShape *shape, const gint64 *kernel,
                                      XpuGeometry *geometry)
{
  gint64 extra[XPU_SPATIAL_AXES] = {0}, wanted[XPU_SPATIAL_AXES] = {0};
  Padding padding = read_padding(self);
  if (!read_window(self, shape, kernel, geometry))
    return FALSE;
  read_list(self, geometry->n_axes, "output_padding", 0, extra, NULL);
  read_list(self, geometry->n_axes, "output_shape", 1, wanted, NULL);
  for (int i = 0; i < XPU_SPATIAL_AXES && !xpu_onnx_node_failed(self); i++) {
    gint64 whole = (geometry->input[i] - 1) * geometry->stride[i] +
                   (geometry->size[i] - 1) * geometry->dilation[i] + 1 + extra[i];
    if (!wanted[i] && padding >= SAME_UPPER)
      wanted[i] = MIN(geometry->input[i] * geometry->stride[i], whole);
    if (wanted[i])
      geometry->pad[i] = (MAX(whole - wanted[i], 0) + (padding != SAME_UPPER)) / 2;
    geometry->output[i] = wanted[i] ? wanted[i] : whole - geometry->pad[i] - geometry->far_pad[i];
    if (geometry->output[i] < 1 || geometry->size[i] < 1)
      xpu_onnx_node_invalid(self, "has padding that leaves nothing of its result");
  }
  return check_output(self, shape, geometry);
}

XpuWindow xpu_geometry_window(const XpuGeometry *geometry, int first, gint64 groups)
{
  XpuWindow window = {.groups = groups};
  for (int i = 0; i < 2; i++) {
    window.size[i] = geometry->size[first + i];
    window.stride[i] = geometry->stride[first + i];
    window.dilation[i] = geometry->dilation[first + i];
    window.pad[i] = geometry->pad[first + i];
  }
  return window;
}

XpuShape xpu_geometry_output_shape(const XpuGeometry *geometry, gint64 batch, gint64 channels)
{
  XpuShape shape = XPU_SHAPE(batch, channels);
  for (int i = XPU_SPATIAL_AXES - geometry->n_axes; i < XPU_SPATIAL_AXES; i++)
    shape.dims[shape.rank++] = geometry->output[i];
  return shape;
}

XpuNode *xpu_geometry_sources(XpuIr *ir, const XpuGeometry *geometry, int axis)
{
  const gint64 *size = geometry->size, *output = geometry->output;
  const XpuShape all = XPU_SHAPE(size[0], size[1], size[2], output[0], output[1], output[2]);
  XpuNode *taps =
      xpu_build_multiply_add(ir, xpu_build_positions(ir, &all, axis), (double)geometry->dilation[axis],
                             xpu_build_integer(ir, -geometry->pad[axis]));
  XpuNode *sources =
      xpu_build_broadcast(ir,
                          xpu_build_multiply_add(ir, xpu_build_positions(ir, &all, XPU_SPATIAL_AXES + axis),
                                                 (double)geometry->stride[axis], taps),
                          &all);
  return sources ? xpu_build_reshape(ir, sources,
                                     &XPU_SHAPE(xpu_shape_product(&all, 0, 3), xpu_shape_product(&all, 3, 6)))
                 : NULL;
}

XpuNode *xpu_geometry_offsets(XpuIr *ir, const XpuGeometry *geometry)
{
  XpuNode *offsets = xpu_build_integer(ir, 0), *inside = xpu_build_scalar(ir, XPU_TYPE_BOOL, TRUE);
  for (int i = XPU_SPATIAL_AXES - geometry->n_axes; i < XPU_SPATIAL_AXES; i++) {
    XpuNode *sources = xpu_geometry_sources(ir, geometry, i);
    XpuNode *clamped = xpu_build_clamp(ir, sources, 0, (double)(geometry->input[i] - 1));
    inside = xpu_build_binary(ir, XPU_OP_MIN, inside, xpu_build_binary(ir, XPU_OP_EQUAL, sources, clamped));
    offsets = xpu_build_multiply_add(ir, offsets, (double)geometry->input[i], sources);
  }
  return xpu_build_select(ir, inside, offsets, xpu_build_integer(ir, -1));
}
