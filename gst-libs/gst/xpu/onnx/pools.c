/* Pools over one to three axes. */
#include "onnx/geometry.h"

/* A volume is pooled in each plane, and then across the planes. */
static XpuNode *pool(XpuIr *ir, XpuOp op, XpuNode *x, const XpuGeometry *geometry)
{
  if (!x)
    return NULL;
  const gint64 *input = geometry->input, *output = geometry->output, batch = x->shape.dims[0],
               channels = x->shape.dims[1];
  XpuWindow window = xpu_geometry_window(geometry, XPU_HEIGHT, 1);
  x = xpu_build_reshape(ir, x,
                        &XPU_SHAPE(batch, channels * input[XPU_DEPTH], input[XPU_HEIGHT], input[XPU_WIDTH]));
  x = xpu_build_pool(ir, op, x, &window, output + XPU_HEIGHT);
  if (geometry->n_axes == XPU_SPATIAL_AXES) {
    gint64 plane = output[XPU_HEIGHT] * output[XPU_WIDTH];
    window = xpu_geometry_window(geometry, XPU_DEPTH, 1);
    window.size[1] = window.stride[1] = 1;
    window.pad[1] = 0;
    x = xpu_build_pool(ir, op, xpu_build_reshape(ir, x, &XPU_SHAPE(batch, channels, input[XPU_DEPTH], plane)),
                       &window, (gint64[]){output[XPU_DEPTH], plane});
  }
  XpuShape shape = xpu_geometry_output_shape(geometry, batch, channels);
  return xpu_build_reshape(ir, x, &shape);
}

static XpuNode *column_major(XpuIr *ir, XpuNode *offsets, const XpuGeometry *geometry)
{
  XpuNode *result = xpu_build_integer(ir, 0);
  for (int i = XPU_SPATIAL_AXES - 1; i >= 0; i--) {
    double size = (double)geometry->input[i];
    result =
        xpu_build_multiply_add(ir, result, size, xpu_build_with_number(ir, XPU_OP_REMAINDER, offsets, size));
    offsets = xpu_build_with_number(ir, XPU_OP_DIV, offsets, size);
  }
  return result;
}

/* Where in the whole of @x each window first holds its maximum. */
static XpuNode *find_maxima(XpuOnnxNode *self, XpuNode *x, XpuNode *maxima, const XpuGeometry *geometry)
{
  XpuIr *ir = self->ir;
  XpuNode *offsets = xpu_geometry_offsets(ir, geometry);
  if (!offsets || !maxima)
    return NULL;
  gint64 planes = xpu_shape_product(&x->shape, 0, 2), area = xpu_shape_product(&x->shape, 2, x->shape.rank);
  const XpuShape shape = XPU_SHAPE(planes, offsets->shape.dims[0], offsets->shape.dims[1]);
  XpuNode *last = xpu_build_integer(ir, area - 1);
  offsets = xpu_build_select(ir, xpu_build_with_number(ir, XPU_OP_LESS, offsets, 0), last, offsets);
  XpuNode *taps = xpu_build_gather(ir, xpu_build_reshape(ir, x, &XPU_SHAPE(planes, area)),
                                   xpu_build_flatten(ir, offsets), 1);
  XpuNode *holds = xpu_build_binary(ir, XPU_OP_EQUAL, xpu_build_reshape(ir, taps, &shape),
                                    xpu_build_reshape(ir, maxima, &XPU_SHAPE(planes, 1, shape.dims[2])));
  XpuNode *first = xpu_build_reduce(ir, XPU_OP_MIN, xpu_build_select(ir, holds, offsets, last), 1U << 1);
  if (xpu_onnx_node_int(self, "storage_order", 0))
    first = column_major(ir, first, geometry);
  return xpu_build_reshape(
      ir, xpu_build_multiply_add(ir, xpu_build_positions(ir, &shape, 0), (double)area, first),
      &maxima->shape);
}

XpuNode *xpu_lower_max_pool(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  XpuGeometry geometry;
  if (!xpu_geometry_read(self, &x->shape, NULL, &geometry))
    return NULL;
  if (xpu_type_info(x->type)->bytes == 1) /* a float holds these exactly */
    x = xpu_build_cast(ir, x, XPU_TYPE_FLOAT32);
  XpuNode *y = pool(ir, XPU_OP_MAX, x, &geometry);
  if (self->node->n_outputs > 1)
    self->outputs[1] = find_maxima(self, x, y, &geometry);
  return xpu_build_cast(ir, y, self->inputs[0]->type);
}

XpuNode *xpu_lower_max_unpool(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  XpuGeometry geometry;
  if (!xpu_geometry_read_transposed(self, &x->shape, NULL, &geometry))
    return NULL;
  XpuShape shape = self->inputs[2] ? xpu_onnx_node_shape(self, 2)
                                   : xpu_geometry_output_shape(&geometry, x->shape.dims[0], x->shape.dims[1]);
  XpuNode *zeros = xpu_build_along(ir, xpu_build_filled(ir, x->type, &shape, 0), 0, 2);
  if (!xpu_shape_equal(&x->shape, &self->inputs[1]->shape))
    return xpu_onnx_node_invalid(self, "needs an index for each element");
  return xpu_build_reshape(ir,
                           xpu_build_scatter(ir, XPU_OP_SELECT, zeros, xpu_build_flatten(ir, self->inputs[1]),
                                             xpu_build_along(ir, x, 0, 2)),
                           &shape);
}

/* One over the number of elements that each window along axis @i averages: a scalar where they all agree. */
static XpuNode *average_weights(XpuOnnxNode *self, const XpuGeometry *geometry, int i)
{
  gboolean with_padding = xpu_onnx_node_int(self, "count_include_pad", 0) != 0, uniform = TRUE;
  gint64 low = with_padding ? -geometry->pad[i] : 0;
  gint64 high = geometry->input[i] + (with_padding ? geometry->far_pad[i] : 0);
  XpuTensor *weights = xpu_onnx_node_new_tensor(
      self, self->inputs[0]->type, &(XpuShape){XPU_SPATIAL_AXES - i, {geometry->output[i], 1, 1}});
  if (!weights || !xpu_fold_spend(self->ir, 0, weights->count * geometry->size[i]))
    return NULL;
  for (gint64 at = 0; at < weights->count; at++) {
    int count = 0;
    for (gint64 tap = 0; tap < geometry->size[i]; tap++) {
      gint64 source = xpu_geometry_source(geometry, i, at, tap);
      count += source >= low && source < high;
    }
    weights->floats[at] = 1.0F / (float)MAX(count, 1);
    uniform &= weights->floats[at] == weights->floats[0];
  }
  return uniform ? xpu_build_scalar(self->ir, weights->type, weights->floats[0])
                 : xpu_build_constant(self->ir, weights);
}

XpuNode *xpu_lower_average_pool(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuGeometry geometry;
  XpuNode *x = self->inputs[0], *sums = xpu_geometry_read(self, &x->shape, NULL, &geometry)
                                            ? pool(ir, XPU_OP_ADD, x, &geometry)
                                            : NULL;
  if (!sums)
    return NULL;
  XpuNode *weights = average_weights(self, &geometry, 0);
  for (int i = 1; i < XPU_SPATIAL_AXES; i++)
    weights = xpu_build_binary(ir, XPU_OP_MUL, weights, average_weights(self, &geometry, i));
  return xpu_build_binary(ir, XPU_OP_MUL, sums, weights);
}

XpuNode *xpu_lower_lp_pool(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuGeometry geometry;
  double p = (double)xpu_onnx_node_int(self, "p", 2);
  if (!xpu_geometry_read(self, &self->inputs[0]->shape, NULL, &geometry))
    return NULL;
  XpuNode *powers =
      xpu_build_with_number(ir, XPU_OP_POW, xpu_build_unary(ir, XPU_OP_ABS, self->inputs[0]), p);
  return xpu_build_with_number(ir, XPU_OP_POW, pool(ir, XPU_OP_ADD, powers, &geometry), 1 / p);
}

XpuNode *xpu_lower_global_pool(XpuOnnxNode *self)
{
  XpuNode *x = self->inputs[0];
  guint axes = xpu_axes_from(x, 2);
  return self->op == XPU_OP_ADD ? xpu_build_mean(self->ir, x, axes)
                                : xpu_build_reduce(self->ir, self->op, x, axes);
}
