/* Convolutions over one to three axes, all as convolutions of pictures. */
#include "base/numbers.h"
#include "onnx/geometry.h"

/* Puts the planes that the taps along the depth read side by side as channels, and the output's planes in the
 * batch. */
static XpuNode *as_pictures(XpuOnnxNode *self, const XpuGeometry *geometry, gboolean transposed)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  gint64 batch = x->shape.dims[0], channels = x->shape.dims[1], height = geometry->input[XPU_HEIGHT],
         width = geometry->input[XPU_WIDTH];
  gint64 depth = geometry->input[XPU_DEPTH], planes = geometry->output[XPU_DEPTH],
         taps = geometry->size[XPU_DEPTH];
  if (geometry->n_axes < XPU_SPATIAL_AXES)
    return xpu_build_reshape(ir, x, &XPU_SHAPE(batch, channels, height, width));
  XpuTensor *picks = xpu_onnx_node_new_tensor(self, XPU_TYPE_INT64, &XPU_SHAPE(planes * taps));
  if (!picks)
    return NULL;
  for (gint64 i = 0, stride = geometry->stride[XPU_DEPTH]; i < picks->count; i++) {
    gint64 reach = i / taps - xpu_geometry_source(geometry, XPU_DEPTH, 0, i % taps);
    gint64 source = !transposed      ? xpu_geometry_source(geometry, XPU_DEPTH, i / taps, i % taps)
                    : reach % stride ? -1
                                     : reach / stride;
    picks->ints[i] = source >= 0 && source < depth ? source : depth;
  }
  return xpu_build_shuffle(ir, xpu_build_pick(ir, xpu_build_pad(ir, x, 2, 0, 1, NULL), picks, 2),
                           &XPU_SHAPE(batch, channels, planes, taps, height, width),
                           (int[]){0, 2, 1, 3, 4, 5},
                           &XPU_SHAPE(batch * planes, channels * taps, height, width));
}

/* Adds the bias, and gives the result the input's rank. */
static XpuNode *finish(XpuOnnxNode *self, const XpuGeometry *geometry, XpuNode *y)
{
  XpuIr *ir = self->ir;
  if (self->inputs[2])
    y = xpu_build_binary(ir, XPU_OP_ADD, y, xpu_onnx_node_per_channel(self, self->inputs[2], y));
  if (!y)
    return NULL;
  const gint64 *dims = y->shape.dims, batch = self->inputs[0]->shape.dims[0];
  if (geometry->n_axes == XPU_SPATIAL_AXES)
    y = xpu_build_swap_axes(
        ir,
        xpu_build_reshape(ir, y, &XPU_SHAPE(batch, geometry->output[XPU_DEPTH], dims[1], dims[2], dims[3])),
        1, 2);
  XpuShape shape = xpu_geometry_output_shape(geometry, batch, dims[1]);
  return xpu_build_reshape(ir, y, &shape);
}

XpuNode *xpu_lower_conv(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  const XpuShape *given = &self->inputs[1]->shape;
  XpuGeometry geometry;
  if (given->rank != self->inputs[0]->shape.rank)
    return xpu_onnx_node_invalid(self, "has an input and weights of different ranks");
  if (!xpu_geometry_read(self, &self->inputs[0]->shape, given->dims + 2, &geometry))
    return NULL;
  const gint64 *size = geometry.size;
  XpuWindow window = xpu_geometry_window(&geometry, XPU_HEIGHT, xpu_onnx_node_int(self, "group", 1));
  XpuNode *weights = xpu_build_reshape(
      ir, self->inputs[1],
      &XPU_SHAPE(given->dims[0], given->dims[1] * size[XPU_DEPTH], size[XPU_HEIGHT], size[XPU_WIDTH]));
  return finish(self, &geometry,
                xpu_build_conv(ir, as_pictures(self, &geometry, FALSE), weights, &window,
                               geometry.output + XPU_HEIGHT));
}

/* Reorders spatial axis @i of the weights as [stride][taps]: the taps that reach each phase of the output. */
static XpuNode *split_phases(XpuOnnxNode *self, XpuNode *weights, const XpuWindow *window, int i, gint64 taps)
{
  XpuShape along = XPU_SHAPE(1, 1);
  along.dims[i] = window->stride[i] * taps;
  XpuTensor *indices = xpu_onnx_node_new_tensor(self, XPU_TYPE_INT64, &XPU_SHAPE(along.dims[i]));
  XpuTensor *exists = xpu_onnx_node_new_tensor(self, self->inputs[1]->type, &along);
  if (!indices || !exists)
    return NULL;
  for (gint64 at = 0; at < indices->count; at++) {
    gint64 reach = (taps - 1 - at % taps) * window->stride[i] + at / taps, tap = reach / window->dilation[i];
    indices->ints[at] = MIN(tap, window->size[i] - 1);
    xpu_tensor_set(exists, at, reach % window->dilation[i] == 0 && tap < window->size[i]);
  }
  return xpu_build_binary(self->ir, XPU_OP_MUL, xpu_build_pick(self->ir, weights, indices, 2 + i),
                          xpu_build_constant(self->ir, exists));
}

/* An ordinary convolution makes each phase of the output as channels of its own, and a pixel shuffle
 * interleaves them. Unlike spreading the input out, this multiplies no zeros. */
static XpuNode *convolve_transposed(XpuOnnxNode *self, XpuNode *x, XpuNode *weights, const XpuWindow *window,
                                    const gint64 output[2])
{
  XpuIr *ir = self->ir;
  if (!x || !weights)
    return NULL;
  const gint64 *stride = window->stride, groups = window->groups, *given = weights->shape.dims;
  XpuWindow phased = {.stride = {1, 1}, .dilation = {1, 1}, .groups = groups};
  gint64 taps[2], size[2], depth = given[0] / groups, channels = given[1] * groups, batch = x->shape.dims[0];
  for (int i = 0; i < 2; i++) {
    taps[i] = xpu_div_up((window->size[i] - 1) * window->dilation[i] + 1, stride[i]);
    size[i] = xpu_div_up(window->pad[i] + output[i], stride[i]);
    phased.pad[i] = taps[i] - 1;
    weights = split_phases(self, weights, window, i, taps[i]);
  }
  weights = xpu_build_shuffle(
      ir, weights, &XPU_SHAPE(groups, depth, given[1], stride[0], taps[0], stride[1], taps[1]),
      (int[]){0, 2, 3, 5, 1, 4, 6}, &XPU_SHAPE(channels * stride[0] * stride[1], depth, taps[0], taps[1]));
  XpuNode *y = xpu_build_shuffle(ir, xpu_build_conv(ir, x, weights, &phased, size),
                                 &XPU_SHAPE(batch, channels, stride[0], stride[1], size[0], size[1]),
                                 (int[]){0, 1, 4, 2, 5, 3},
                                 &XPU_SHAPE(batch, channels, size[0] * stride[0], size[1] * stride[1]));
  for (int i = 0; i < 2; i++)
    y = xpu_build_slice(ir, y, 2 + i, window->pad[i], output[i], 1);
  return y;
}

XpuNode *xpu_lower_conv_transpose(XpuOnnxNode *self)
{
  const XpuShape *shape = &self->inputs[0]->shape, *given = &self->inputs[1]->shape;
  gint64 groups = xpu_onnx_node_int(self, "group", 1);
  XpuGeometry geometry;
  if (given->rank != shape->rank || given->dims[0] != shape->dims[1] || groups < 1 ||
      groups > given->dims[0] || given->dims[0] % groups)
    return xpu_onnx_node_invalid(self, "has weights %s that do not fit its input %s",
                                 xpu_shape_text(given).text, xpu_shape_text(shape).text);
  if (!xpu_geometry_read_transposed(self, shape, given->dims + 2, &geometry))
    return NULL;
  const gint64 *size = geometry.size;
  XpuWindow window = xpu_geometry_window(&geometry, XPU_HEIGHT, groups);
  XpuNode *weights = xpu_build_shuffle(
      self->ir, self->inputs[1],
      &XPU_SHAPE(given->dims[0], given->dims[1], size[XPU_DEPTH], size[XPU_HEIGHT] * size[XPU_WIDTH]),
      (int[]){0, 2, 1, 3},
      &XPU_SHAPE(given->dims[0] * size[XPU_DEPTH], given->dims[1], size[XPU_HEIGHT], size[XPU_WIDTH]));
  return finish(self, &geometry,
                convolve_transposed(self, as_pictures(self, &geometry, TRUE), weights, &window,
                                    geometry.output + XPU_HEIGHT));
}

/* Adds each tap of each window back to where it would be read from. */
XpuNode *xpu_lower_col_to_image(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  XpuShape image = xpu_onnx_node_shape(self, 1), block = xpu_onnx_node_shape(self, 2),
           shape = XPU_SHAPE(x->shape.dims[0], 1);
  XpuGeometry geometry;
  if (x->shape.rank != 3 || image.rank != block.rank || image.rank > XPU_SPATIAL_AXES ||
      !xpu_shape_is_valid(&image) || !xpu_shape_is_valid(&block))
    return xpu_onnx_node_invalid(self, "needs an input of 3 dimensions, and an image and a block of 1 to 3");
  for (int i = 0; i < image.rank; i++)
    shape.dims[shape.rank++] = image.dims[i];
  XpuNode *offsets = xpu_geometry_read(self, &shape, block.dims, &geometry)
                         ? xpu_build_flatten(ir, xpu_geometry_offsets(ir, &geometry))
                         : NULL;
  if (!offsets)
    return NULL;
  shape.dims[1] = x->shape.dims[1] / xpu_shape_count(&block);
  gint64 planes = shape.dims[0] * shape.dims[1];
  XpuNode *columns =
      xpu_build_swap_axes(ir, xpu_build_reshape(ir, x, &XPU_SHAPE(planes, offsets->shape.dims[0])), 0, 1);
  XpuNode *sums = xpu_build_scatter(
      ir, XPU_OP_ADD, xpu_build_filled(ir, x->type, &XPU_SHAPE(xpu_shape_count(&image), planes), 0), offsets,
      columns);
  return xpu_build_reshape(ir, xpu_build_swap_axes(ir, sums, 0, 1), &shape);
}
