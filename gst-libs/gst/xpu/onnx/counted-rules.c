/* How counts pass through each lowering. A rule readies the inputs, sets the outputs' counts, and lowers. */
#include "onnx/counted.h"

#include <math.h>

static XpuLowering *own_lowering(const XpuOnnxNode *self)
{
  g_autofree char *name = xpu_onnx_operator_name(self->node);
  return xpu_operator_find(name)->lower;
}

static XpuNode *lower(XpuOnnxNode *self)
{
  return xpu_onnx_node_failed(self) ? NULL : own_lowering(self)(self);
}

static void require_fixed_from(XpuOnnxNode *self, guint first)
{
  for (guint i = first; i < self->n_inputs; i++)
    xpu_onnx_node_require_fixed(self, i, XPU_ALL_AXES);
}

static XpuNode *refuse(XpuOnnxNode *self)
{
  require_fixed_from(self, 0);
  return NULL;
}

static XpuNode *elementwise(XpuOnnxNode *self)
{
  xpu_onnx_node_align(self, self->n_inputs);
  return lower(self);
}

static XpuNode *like_first(XpuOnnxNode *self)
{
  for (gsize i = 0; i < self->node->n_outputs; i++)
    self->output_counts[i] = self->counts[0];
  return lower(self);
}

/* For a layer that takes a counted batch. */
static XpuNode *batchwise(XpuOnnxNode *self)
{
  xpu_onnx_node_require_fixed(self, 0, XPU_ALL_AXES << 1);
  require_fixed_from(self, 1);
  return like_first(self);
}

static XpuNode *matmul(XpuOnnxNode *self)
{
  xpu_onnx_node_require_fixed(
      self, 0, self->inputs[1]->shape.rank == 2 ? 1U << self->inputs[0]->shape.rank >> 1 : XPU_ALL_AXES);
  require_fixed_from(self, 1);
  return like_first(self);
}

static XpuNode *gemm(XpuOnnxNode *self)
{
  const XpuNode *c = self->inputs[2];
  if (xpu_onnx_node_int(self, "transA", 0) || (c && c->shape.rank == 2 && c->shape.dims[0] != 1))
    return refuse(self);
  return batchwise(self);
}

static XpuNode *roi_align(XpuOnnxNode *self)
{
  xpu_onnx_node_require_fixed(self, 0, XPU_ALL_AXES);
  xpu_onnx_node_require_fixed(self, 1, XPU_ALL_AXES << 1);
  self->output_counts[0] = self->counts[1];
  if (self->inputs[1]->shape.rank == 2 && self->inputs[2]->shape.rank == 1)
    self->inputs[2] = xpu_counted_refit(self->ir, self->inputs[2], 0, self->inputs[1]->shape.dims[0]);
  return lower(self);
}

static XpuNode *shape(XpuOnnxNode *self)
{
  XpuNode *fixed = lower(self);
  gint64 rank = self->inputs[0]->shape.rank, start = xpu_onnx_node_int(self, "start", 0);
  return fixed ? xpu_build_slice(self->ir, xpu_counted_shape(self->ir, self->inputs[0], &self->counts[0]), 0,
                                 CLAMP(start < 0 ? start + rank : start, 0, rank), fixed->shape.dims[0], 1)
               : NULL;
}

static XpuNode *size(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  return xpu_build_as_scalar(
      ir, xpu_build_reduce(ir, XPU_OP_MUL, xpu_counted_shape(ir, self->inputs[0], &self->counts[0]), 1));
}

static XpuNode *transpose(XpuOnnxNode *self)
{
  XpuNode *y = lower(self);
  XpuInts perm = xpu_onnx_node_ints(self, "perm", -1);
  for (int i = 0; y && i < y->shape.rank; i++)
    self->output_counts[0].along[i] =
        self->counts[0].along[perm.present ? xpu_onnx_node_axis(self, perm.at[i], y->shape.rank)
                                           : y->shape.rank - 1 - i];
  return y;
}

static int axis_attribute(XpuOnnxNode *self)
{
  return xpu_onnx_node_axis(self, xpu_onnx_node_int(self, "axis", 0), self->inputs[0]->shape.rank);
}

static XpuNode *split(XpuOnnxNode *self)
{
  if (self->counts[0].along[axis_attribute(self)] || !xpu_onnx_node_knows(self, 1))
    return xpu_counted_split(self);
  return like_first(self);
}

/* What is beyond the counts must not take part in a reduction over @axes. */
static XpuNode *reduce_over(XpuOnnxNode *self, guint axes, double neutral)
{
  gboolean keeps = xpu_onnx_node_int(self, "keepdims", 1) != 0;
  for (int i = 0, next = 0; i < self->inputs[0]->shape.rank; i++)
    if (keeps || !(axes >> i & 1))
      self->output_counts[0].along[next++] = axes >> i & 1 ? NULL : self->counts[0].along[i];
  self->inputs[0] = xpu_counted_fill(self->ir, self->inputs[0], &self->counts[0], axes, neutral);
  return lower(self);
}

static XpuNode *reduce(XpuOnnxNode *self)
{
  return reduce_over(self, xpu_onnx_node_reduced_axes(self), xpu_op_identity(self->op));
}

static XpuNode *reduce_mean(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  guint axes = xpu_onnx_node_reduced_axes(self);
  XpuNode *terms = xpu_build_integer(ir, 1);
  gint64 capacity = 1;
  for (int i = 0; i < self->inputs[0]->shape.rank; i++)
    if (axes >> i & 1 && self->counts[0].along[i]) {
      terms = xpu_build_binary(ir, XPU_OP_MUL, terms, self->counts[0].along[i]);
      capacity *= self->inputs[0]->shape.dims[i];
    }
  if (!xpu_type_is_float(self->inputs[0]->type))
    xpu_onnx_node_require_fixed(self, 0, axes);
  XpuNode *y = xpu_build_with_number(ir, XPU_OP_MUL, reduce_over(self, axes, 0), (double)capacity);
  return y ? xpu_build_binary(ir, XPU_OP_DIV, y,
                              xpu_build_cast(ir, xpu_build_with_number(ir, XPU_OP_MAX, terms, 1), y->type))
           : NULL;
}

static XpuNode *arg_extreme(XpuOnnxNode *self)
{
  guint axes = 1U << axis_attribute(self);
  if (xpu_onnx_node_int(self, "select_last_index", 0))
    xpu_onnx_node_require_fixed(self, 0, axes);
  return reduce_over(self, axes, xpu_op_identity(self->op));
}

static XpuNode *softmax(XpuOnnxNode *self)
{
  self->inputs[0] = xpu_counted_fill(self->ir, self->inputs[0], &self->counts[0],
                                     xpu_onnx_node_softmax_axes(self), -INFINITY);
  return like_first(self);
}

static XpuNode *cumulative_sum(XpuOnnxNode *self)
{
  self->inputs[0] = xpu_counted_fill(self->ir, self->inputs[0], &self->counts[0], XPU_ALL_AXES, 0);
  return like_first(self);
}

/* Gives the output, from @at on, the counts of an input's axes from @first up to @end. Returns the next axis.
 */
static int pass_on(XpuOnnxNode *self, int at, guint input, int first, int end)
{
  for (int i = first; i < end && at < XPU_MAX_RANK; i++)
    self->output_counts[0].along[at++] = self->counts[input].along[i];
  return at;
}

static XpuNode *gather(XpuOnnxNode *self)
{
  int axis = axis_attribute(self), at = pass_on(self, 0, 0, 0, axis);
  at = pass_on(self, at, 1, 0, self->inputs[1]->shape.rank);
  pass_on(self, at, 0, axis + 1, self->inputs[0]->shape.rank);
  if (self->counts[0].along[axis])
    self->inputs[1] = xpu_onnx_node_from_start(self, self->inputs[1], axis);
  return lower(self);
}

/* The indices may have more room than the data, along the axes that they share. */
static void trim_indices(XpuOnnxNode *self)
{
  const XpuShape *indices = &self->inputs[1]->shape;
  for (int i = 0, axis = axis_attribute(self); i < indices->rank; i++)
    if (i != axis && self->counts[1].along[i] && self->inputs[1])
      self->inputs[1] = xpu_counted_refit(self->ir, self->inputs[1], i,
                                          MIN(indices->dims[i], self->inputs[0]->shape.dims[i]));
}

static XpuNode *gather_elements(XpuOnnxNode *self)
{
  trim_indices(self);
  self->output_counts[0] = self->counts[1];
  return lower(self);
}

/* How many of the data's axes the last axis of the indices spans. */
static int indexed_axes(XpuOnnxNode *self)
{
  const XpuShape *indices = &self->inputs[1]->shape;
  xpu_onnx_node_require_fixed(self, 1, 1U << indices->rank >> 1);
  return indices->rank ? (int)MIN(indices->dims[indices->rank - 1], XPU_MAX_RANK) : 0;
}

static XpuNode *gather_nd(XpuOnnxNode *self)
{
  gint64 given = xpu_onnx_node_int(self, "batch_dims", 0);
  int batch = (int)CLAMP(given, 0, XPU_MAX_RANK),
      at = pass_on(self, 0, 1, 0, self->inputs[1]->shape.rank - 1);
  for (guint i = 0; i < 2; i++)
    xpu_onnx_node_require_fixed(self, i, (1U << batch) - 1);
  pass_on(self, at, 0, batch + indexed_axes(self), self->inputs[0]->shape.rank);
  return lower(self);
}

/* Gives the updates the room of the indices' first @n_axes, and then of the data from @data_axis on. */
static XpuNode *scatter(XpuOnnxNode *self, int n_axes, int data_axis)
{
  for (int i = 0; !xpu_onnx_node_failed(self) && i < self->inputs[2]->shape.rank; i++) {
    guint input = i < n_axes ? 1 : 0;
    int axis = i < n_axes ? i : i - n_axes + data_axis;
    if (axis < self->inputs[input]->shape.rank &&
        (self->counts[2].along[i] || self->counts[input].along[axis]))
      self->inputs[2] =
          xpu_counted_refit(self->ir, self->inputs[2], i, self->inputs[input]->shape.dims[axis]);
  }
  return like_first(self);
}

static XpuNode *scatter_elements(XpuOnnxNode *self)
{
  trim_indices(self);
  return scatter(self, XPU_MAX_RANK, 0);
}

static XpuNode *scatter_nd(XpuOnnxNode *self)
{
  return scatter(self, MAX(self->inputs[1]->shape.rank - 1, 0), indexed_axes(self));
}

static const struct {
  XpuLowering *lower, *rule;
  guint shape_inputs; /* a bit for each input that the rule takes even when it is not constant */
} RULES[] = {
    {xpu_lower_arg_extreme, arg_extreme},
    {xpu_lower_average_pool, batchwise},
    {xpu_lower_batch_norm, batchwise},
    {xpu_lower_binary, elementwise},
    {xpu_lower_cast, like_first},
    {xpu_lower_cast_like, like_first},
    {xpu_lower_clip, elementwise},
    {xpu_lower_compress, lower},
    {xpu_lower_concat, xpu_counted_concat},
    {xpu_lower_constant_of_shape, xpu_counted_constant_of_shape, 0x1},
    {xpu_lower_conv, batchwise},
    {xpu_lower_conv_transpose, batchwise},
    {xpu_lower_cumulative_sum, cumulative_sum},
    {xpu_lower_expand, xpu_counted_expand, 0x2},
    {xpu_lower_flatten, xpu_counted_flatten},
    {xpu_lower_gather, gather},
    {xpu_lower_gather_elements, gather_elements},
    {xpu_lower_gather_nd, gather_nd},
    {xpu_lower_gemm, gemm},
    {xpu_lower_global_pool, batchwise},
    {xpu_lower_identity, like_first},
    {xpu_lower_if, lower},
    {xpu_lower_loop, lower},
    {xpu_lower_is_inf, like_first},
    {xpu_lower_leaky_relu, like_first},
    {xpu_lower_log_softmax, softmax},
    {xpu_lower_matmul, matmul},
    {xpu_lower_max_pool, batchwise},
    {xpu_lower_mod, elementwise},
    {xpu_lower_non_max_suppression, lower},
    {xpu_lower_non_zero, lower},
    {xpu_lower_not, like_first},
    {xpu_lower_pad, xpu_counted_pad, 0x2},
    {xpu_lower_pow, elementwise},
    {xpu_lower_range, xpu_counted_range, 0x3},
    {xpu_lower_reciprocal, like_first},
    {xpu_lower_reduce, reduce},
    {xpu_lower_reduce_l1, reduce},
    {xpu_lower_reduce_l2, reduce},
    {xpu_lower_reduce_mean, reduce_mean},
    {xpu_lower_reduce_sum_square, reduce},
    {xpu_lower_relu, like_first},
    {xpu_lower_reshape, xpu_counted_reshape, 0x2},
    {xpu_lower_reversed, elementwise},
    {xpu_lower_roi_align, roi_align},
    {xpu_lower_scatter_elements, scatter_elements},
    {xpu_lower_scatter_nd, scatter_nd},
    {xpu_lower_shape, shape},
    {xpu_lower_size, size},
    {xpu_lower_slice, xpu_counted_slice, 0x6},
    {xpu_lower_softmax, softmax},
    {xpu_lower_split, split, 0x2},
    {xpu_lower_squeeze, xpu_counted_squeeze},
    {xpu_lower_tile, xpu_counted_tile, 0x2},
    {xpu_lower_top_k, lower},
    {xpu_lower_transpose, transpose},
    {xpu_lower_unary, like_first},
    {xpu_lower_unsqueeze, xpu_counted_unsqueeze},
    {xpu_lower_variadic, elementwise},
    {xpu_lower_where, elementwise},
    {xpu_lower_xor, elementwise},
};

XpuLowering *xpu_counted_lowering(const XpuOnnxNode *self, XpuLowering *own)
{
  guint counted = 0, unknown = 0;
  for (guint i = 0; i < self->n_inputs; i++) {
    counted |= xpu_counted_axes(&self->counts[i]);
    unknown |= i < XPU_MIN_INPUT_SLOTS && !xpu_onnx_node_knows(self, i) ? 1U << i : 0;
  }
  for (guint i = 0; i < G_N_ELEMENTS(RULES); i++)
    if (RULES[i].lower == own && (counted || unknown & RULES[i].shape_inputs))
      return RULES[i].rule;
  return counted ? refuse : own;
}
