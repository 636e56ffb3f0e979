/* Normalisations. */
#include "onnx/operator.h"

static XpuNode *inverse_deviation(XpuIr *ir, XpuNode *variance, double epsilon)
{
  if (!variance)
    return NULL;
  return xpu_build_binary(
      ir, XPU_OP_DIV, xpu_build_scalar(ir, variance->type, 1),
      xpu_build_unary(ir, XPU_OP_SQRT, xpu_build_with_number(ir, XPU_OP_ADD, variance, epsilon)));
}

static double usual_epsilon(const XpuOnnxNode *self)
{
  return xpu_onnx_node_float(self, "epsilon", 1e-5F);
}

/* @shift may be absent. */
static XpuNode *scale_and_shift(XpuIr *ir, XpuNode *x, XpuNode *scale, XpuNode *shift)
{
  x = xpu_build_binary(ir, XPU_OP_MUL, x, scale);
  return shift ? xpu_build_binary(ir, XPU_OP_ADD, x, shift) : x;
}

XpuNode *xpu_lower_batch_norm(XpuOnnxNode *self)
{
  enum { SCALE = 1, SHIFT, MEAN, VARIANCE };
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0], *channel[VARIANCE + 1];
  if (xpu_onnx_node_int(self, "training_mode", 0))
    return xpu_onnx_node_refuse(self, "training_mode=1");
  for (int i = SCALE; i <= VARIANCE; i++)
    channel[i] = xpu_onnx_node_per_channel(self, self->inputs[i], x);
  XpuNode *scale = xpu_build_binary(ir, XPU_OP_MUL, channel[SCALE],
                                    inverse_deviation(ir, channel[VARIANCE], usual_epsilon(self)));
  return scale_and_shift(
      ir, x, scale,
      scale_and_shift(ir, xpu_build_unary(ir, XPU_OP_NEG, channel[MEAN]), scale, channel[SHIFT]));
}

/* @x with a mean of 0 and a deviation of 1 over @axes. Sets the optional outputs that hold the statistics. */
static XpuNode *standardise(XpuOnnxNode *self, XpuNode *x, guint axes, double epsilon)
{
  XpuIr *ir = self->ir;
  XpuNode *mean = xpu_build_mean(ir, x, axes), *centred = xpu_build_binary(ir, XPU_OP_SUB, x, mean);
  XpuNode *scale = inverse_deviation(ir, xpu_build_mean(ir, xpu_build_square(ir, centred), axes), epsilon);
  self->outputs[1] = xpu_build_cast(ir, mean, XPU_TYPE_FLOAT32);
  self->outputs[2] = xpu_build_cast(ir, scale, XPU_TYPE_FLOAT32);
  return xpu_build_binary(ir, XPU_OP_MUL, centred, scale);
}

XpuNode *xpu_lower_instance_norm(XpuOnnxNode *self)
{
  XpuNode *x = self->inputs[0];
  return scale_and_shift(self->ir, standardise(self, x, xpu_axes_from(x, 2), usual_epsilon(self)),
                         xpu_onnx_node_per_channel(self, self->inputs[1], x),
                         xpu_onnx_node_per_channel(self, self->inputs[2], x));
}

/* Before opset 21, the scale and the shift are for each group and not each channel. */
XpuNode *xpu_lower_group_norm(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  gint64 groups = xpu_onnx_node_int(self, "num_groups", 0);
  if (x->shape.rank < 2 || groups < 1 || x->shape.dims[1] % groups)
    return xpu_onnx_node_invalid(self, "has num_groups that do not fit its input %s",
                                 xpu_shape_text(&x->shape).text);
  XpuNode *y = xpu_build_reshape(ir, x,
                                 &XPU_SHAPE(x->shape.dims[0], groups, x->shape.dims[1] / groups,
                                            xpu_shape_product(&x->shape, 2, x->shape.rank)));
  y = standardise(self, y, 3U << 2, usual_epsilon(self));
  if (self->opset >= 21)
    y = xpu_build_reshape(ir, y, &x->shape);
  y = scale_and_shift(ir, y, xpu_onnx_node_per_channel(self, self->inputs[1], y),
                      xpu_onnx_node_per_channel(self, self->inputs[2], y));
  return xpu_build_reshape(ir, y, &x->shape);
}

static guint trailing_axes(XpuOnnxNode *self, const XpuNode *x)
{
  return x ? xpu_axes_from(x, xpu_onnx_node_axis(self, xpu_onnx_node_int(self, "axis", -1), x->shape.rank))
           : 0;
}

XpuNode *xpu_lower_layer_norm(XpuOnnxNode *self)
{
  XpuNode *x = self->inputs[0];
  return scale_and_shift(self->ir, standardise(self, x, trailing_axes(self, x), usual_epsilon(self)),
                         self->inputs[1], self->inputs[2]);
}

XpuNode *xpu_lower_skip_layer_norm(XpuOnnxNode *self)
{
  enum { X, SKIP, SCALE, SHIFT, BIAS };
  XpuIr *ir = self->ir;
  XpuNode **in = self->inputs, *sum = xpu_build_binary(ir, XPU_OP_ADD, in[X], in[SKIP]);
  self->outputs[3] = sum = in[BIAS] ? xpu_build_binary(ir, XPU_OP_ADD, sum, in[BIAS]) : sum;
  return scale_and_shift(
      ir, standardise(self, sum, trailing_axes(self, sum), xpu_onnx_node_float(self, "epsilon", 1e-12F)),
      in[SCALE], in[SHIFT]);
}

XpuNode *xpu_lower_rms_norm(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  XpuNode *scale = inverse_deviation(ir, xpu_build_mean(ir, xpu_build_square(ir, x), trailing_axes(self, x)),
                                     usual_epsilon(self));
  return scale_and_shift(
      ir, xpu_build_cast(ir, xpu_build_binary(ir, XPU_OP_MUL, x, scale), self->inputs[1]->type),
      self->inputs[1], NULL);
}

XpuNode *xpu_lower_mean_variance_norm(XpuOnnxNode *self)
{
  XpuNode *x = self->inputs[0];
  XpuInts axes = xpu_onnx_node_ints(self, "axes", -1);
  if (self->opset < 9)
    return xpu_onnx_node_refuse(self, "an opset before 9");
  return standardise(
      self, x,
      xpu_onnx_node_axes_mask(self, axes.present ? &axes : &(XpuInts){TRUE, 3, {0, 2, 3}}, x->shape.rank),
      1e-18);
}

XpuNode *xpu_lower_lp_norm(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  guint axes = 1U << xpu_onnx_node_axis(self, xpu_onnx_node_int(self, "axis", -1), x->shape.rank);
  gint64 p = xpu_onnx_node_int(self, "p", 2);
  if (p != 1 && p != 2)
    return xpu_onnx_node_invalid(self, "needs a p of 1 or 2");
  XpuNode *norm = p == 1 ? xpu_build_reduce(ir, XPU_OP_ADD, xpu_build_unary(ir, XPU_OP_ABS, x), axes)
                         : xpu_build_unary(ir, XPU_OP_SQRT,
                                           xpu_build_reduce(ir, XPU_OP_ADD, xpu_build_square(ir, x), axes));
  return xpu_build_select(ir, xpu_build_with_number(ir, XPU_OP_EQUAL, norm, 0), norm,
                          xpu_build_binary(ir, XPU_OP_DIV, x, norm));
}

/* The channels are pooled as the rows of a picture. */
XpuNode *xpu_lower_local_response_norm(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  gint64 size = xpu_onnx_node_int(self, "size", 0);
  if (x->shape.rank < 3 || size < 1 || size > G_MAXINT16)
    return xpu_onnx_node_invalid(self, "needs a size, and an input of at least 3 dimensions");
  XpuShape rows =
      XPU_SHAPE(x->shape.dims[0], 1, x->shape.dims[1], xpu_shape_product(&x->shape, 2, x->shape.rank));
  XpuWindow window = {
      .size = {size, 1}, .stride = {1, 1}, .dilation = {1, 1}, .pad = {(size - 1) / 2}, .groups = 1};
  XpuNode *sums = xpu_build_pool(ir, XPU_OP_ADD, xpu_build_reshape(ir, xpu_build_square(ir, x), &rows),
                                 &window, rows.dims + 2);
  XpuNode *base = xpu_build_multiply_add(ir, sums, xpu_onnx_node_float(self, "alpha", 1e-4F) / (double)size,
                                         xpu_build_scalar(ir, x->type, xpu_onnx_node_float(self, "bias", 1)));
  return xpu_build_binary(ir, XPU_OP_MUL, x,
                          xpu_build_reshape(ir,
                                            xpu_build_with_number(ir, XPU_OP_POW, base,
                                                                  -xpu_onnx_node_float(self, "beta", 0.75F)),
                                            &x->shape));
}
