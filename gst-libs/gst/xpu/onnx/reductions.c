/* Reductions, softmax and running sums. */
#include "onnx/operator.h"

guint xpu_onnx_node_reduced_axes(XpuOnnxNode *self)
{
  XpuInts axes = xpu_onnx_node_ints(self, "axes", 1);
  if (axes.length || xpu_onnx_node_int(self, "noop_with_empty_axes", 0))
    return xpu_onnx_node_axes_mask(self, &axes, self->inputs[0]->shape.rank);
  return xpu_axes_from(self->inputs[0], 0);
}

static XpuNode *apply_keepdims(XpuOnnxNode *self, XpuNode *y, guint axes)
{
  if (!y || xpu_onnx_node_int(self, "keepdims", 1))
    return y;
  XpuShape shape = {0};
  for (int i = 0; i < y->shape.rank; i++)
    if (!(axes >> i & 1))
      shape.dims[shape.rank++] = y->shape.dims[i];
  return xpu_build_reshape(self->ir, y, &shape);
}

XpuNode *xpu_lower_reduce(XpuOnnxNode *self)
{
  guint axes = xpu_onnx_node_reduced_axes(self);
  return apply_keepdims(self, xpu_build_reduce(self->ir, self->op, self->inputs[0], axes), axes);
}

XpuNode *xpu_lower_reduce_mean(XpuOnnxNode *self)
{
  guint axes = xpu_onnx_node_reduced_axes(self);
  return apply_keepdims(self, xpu_build_mean(self->ir, self->inputs[0], axes), axes);
}

static XpuNode *sum_of(XpuOnnxNode *self, XpuNode *terms)
{
  guint axes = xpu_onnx_node_reduced_axes(self);
  return apply_keepdims(self, xpu_build_reduce(self->ir, XPU_OP_ADD, terms, axes), axes);
}

XpuNode *xpu_lower_reduce_l1(XpuOnnxNode *self)
{
  return sum_of(self, xpu_build_unary(self->ir, XPU_OP_ABS, self->inputs[0]));
}

XpuNode *xpu_lower_reduce_sum_square(XpuOnnxNode *self)
{
  return sum_of(self, xpu_build_square(self->ir, self->inputs[0]));
}

XpuNode *xpu_lower_reduce_l2(XpuOnnxNode *self)
{
  return xpu_build_unary(self->ir, XPU_OP_SQRT, xpu_lower_reduce_sum_square(self));
}

XpuNode *xpu_lower_reduce_log_sum(XpuOnnxNode *self)
{
  return xpu_build_unary(self->ir, XPU_OP_LOG, sum_of(self, self->inputs[0]));
}

static XpuNode *log_sum_exp(XpuIr *ir, XpuNode *x, guint axes)
{
  return xpu_build_unary(ir, XPU_OP_LOG,
                         xpu_build_reduce(ir, XPU_OP_ADD, xpu_build_unary(ir, XPU_OP_EXP, x), axes));
}

XpuNode *xpu_lower_reduce_log_sum_exp(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  guint axes = xpu_onnx_node_reduced_axes(self);
  XpuNode *peak = xpu_build_clamp(ir, xpu_build_reduce(ir, XPU_OP_MAX, x, axes), -G_MAXFLOAT, G_MAXFLOAT);
  return apply_keepdims(self,
                        xpu_build_binary(ir, XPU_OP_ADD,
                                         log_sum_exp(ir, xpu_build_binary(ir, XPU_OP_SUB, x, peak), axes),
                                         peak),
                        axes);
}

/* The first or last position that holds the extreme. */
XpuNode *xpu_lower_arg_extreme(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  int axis = xpu_onnx_node_axis(self, xpu_onnx_node_int(self, "axis", 0), x->shape.rank);
  gboolean last = xpu_onnx_node_int(self, "select_last_index", 0) != 0;
  if (xpu_onnx_node_failed(self))
    return NULL;
  XpuNode *holds = xpu_build_binary(ir, XPU_OP_EQUAL, x, xpu_build_reduce(ir, self->op, x, 1U << axis));
  XpuNode *loser = xpu_build_scalar(ir, XPU_TYPE_INT64, last ? 0 : (double)(x->shape.dims[axis] - 1));
  XpuNode *positions = xpu_build_select(ir, holds, xpu_build_positions(ir, &x->shape, axis), loser);
  return apply_keepdims(self, xpu_build_reduce(ir, last ? XPU_OP_MAX : XPU_OP_MIN, positions, 1U << axis),
                        1U << axis);
}

/* Before opset 13, softmax spans every axis from the given one on. */
guint xpu_onnx_node_softmax_axes(XpuOnnxNode *self)
{
  const XpuNode *x = self->inputs[0];
  int axis =
      xpu_onnx_node_axis(self, xpu_onnx_node_int(self, "axis", self->opset < 13 ? 1 : -1), x->shape.rank);
  return self->opset < 13 ? xpu_axes_from(x, axis) : 1U << axis;
}

XpuNode *xpu_lower_softmax(XpuOnnxNode *self)
{
  return xpu_build_softmax(self->ir, self->inputs[0], xpu_onnx_node_softmax_axes(self));
}

XpuNode *xpu_lower_log_softmax(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  guint axes = xpu_onnx_node_softmax_axes(self);
  XpuNode *shifted = xpu_build_binary(ir, XPU_OP_SUB, x, xpu_build_reduce(ir, XPU_OP_MAX, x, axes));
  return xpu_build_binary(ir, XPU_OP_SUB, shifted, log_sum_exp(ir, shifted, axes));
}

XpuNode *xpu_lower_cumulative_sum(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  XpuInts given = xpu_onnx_node_ints(self, NULL, 1);
  int axis = xpu_onnx_node_axis(self, given.at[0], x->shape.rank);
  if (xpu_onnx_node_failed(self) || given.length != 1)
    return xpu_onnx_node_invalid(self, "needs one axis");
  gint64 length = x->shape.dims[axis], step = xpu_onnx_node_int(self, "reverse", 0) ? -1 : 1,
         start = step < 0 ? length - 1 : 0;
  XpuNode *sums =
      xpu_build_running_sum(ir, xpu_build_slice(ir, xpu_build_to_rows(ir, x, axis), 1, start, length, step));
  if (xpu_onnx_node_int(self, "exclusive", 0) && length)
    sums = xpu_build_pad(ir, sums, 1, 1, -1, NULL);
  return xpu_build_from_rows(ir, xpu_build_slice(ir, sums, 1, start, length, step), &x->shape, axis);
}
