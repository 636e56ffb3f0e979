#include "onnx/counted.h"

#include "ir/bounds.h"

#include <math.h>

guint xpu_counted_axes(const XpuCounts *counts)
{
  guint axes = 0;
  for (int i = 0; i < XPU_MAX_RANK; i++)
    axes |= (guint)(counts->along[i] != NULL) << i;
  return axes;
}

XpuNode *xpu_counted_length(XpuIr *ir, const XpuNode *x, const XpuCounts *counts, int axis)
{
  if (!x)
    return NULL;
  return counts->along[axis] ? counts->along[axis] : xpu_build_integer(ir, x->shape.dims[axis]);
}

XpuNode *xpu_counted_shape(XpuIr *ir, const XpuNode *x, const XpuCounts *counts)
{
  XpuNode *lengths[XPU_MAX_RANK] = {0};
  for (int i = 0; i < x->shape.rank; i++)
    lengths[i] = xpu_build_flatten(ir, xpu_counted_length(ir, x, counts, i));
  return xpu_build_concat(ir, lengths, x->shape.rank, 0);
}

static double nearest_in(XpuType type, double value)
{
  const XpuTypeInfo *info = xpu_type_info(type);
  double range = type == XPU_TYPE_BOOL ? 2 : ldexp(1, 8 * MIN(info->bytes, 4)),
         least = info->is_signed ? -range / 2 : 0;
  return info->is_float ? value : fmax(fmin(value, least + range - 1), least);
}

XpuNode *xpu_counted_fill(XpuIr *ir, XpuNode *x, const XpuCounts *counts, guint axes, double value)
{
  for (int i = 0; x && i < x->shape.rank; i++)
    if (counts->along[i] && axes >> i & 1)
      x = xpu_build_select(
          ir, xpu_build_binary(ir, XPU_OP_LESS, xpu_build_positions(ir, &x->shape, i), counts->along[i]), x,
          xpu_build_scalar(ir, x->type, nearest_in(x->type, value)));
  return x;
}

XpuNode *xpu_counted_refit(XpuIr *ir, XpuNode *x, int axis, gint64 capacity)
{
  if (!x || x->shape.dims[axis] == capacity)
    return x;
  return capacity < x->shape.dims[axis] ? xpu_build_slice(ir, x, axis, 0, capacity, 1)
                                        : xpu_build_pad(ir, x, axis, 0, capacity - x->shape.dims[axis], NULL);
}

XpuNode *xpu_onnx_node_length(XpuOnnxNode *self, guint input, int axis)
{
  return xpu_counted_length(self->ir, self->inputs[input], &self->counts[input], axis);
}

/* Exporters write "to the end" as 2^63 - 1, which the device cannot hold. */
static XpuNode *saturated(XpuIr *ir, double value)
{
  return xpu_build_integer(ir, (gint64)CLAMP(value, -2.0 * XPU_MAX_ELEMENTS, 2.0 * XPU_MAX_ELEMENTS));
}

XpuNode *xpu_onnx_node_element(XpuOnnxNode *self, guint input, gint64 at)
{
  XpuIr *ir = self->ir;
  XpuNode *list = self->inputs[input];
  xpu_onnx_node_require_fixed(self, input, XPU_ALL_AXES);
  if (xpu_onnx_node_failed(self) || !list || xpu_type_is_float(list->type) ||
      at >= xpu_shape_count(&list->shape))
    return xpu_onnx_node_invalid(self, "needs at least %d integers as its input %u", (int)at + 1, input);
  if (xpu_onnx_node_knows(self, input)) {
    const XpuTensor *known = xpu_onnx_node_constant(self, input);
    return known ? saturated(ir, xpu_tensor_get(known, at)) : NULL;
  }
  XpuBounds bounds = xpu_ir_bounds(ir, list, at);
  if (bounds.low == bounds.high)
    return saturated(ir, bounds.low);
  /* A count that comes back through a Shape is the same node again, and so is known to be equal. */
  list = xpu_ir_origin(ir, list, &at);
  list = xpu_build_as_scalar(ir, xpu_build_slice(ir, xpu_build_flatten(ir, list), 0, at, 1, 1));
  return xpu_build_cast(ir, list, XPU_TYPE_INT64);
}

static gboolean is_exactly(XpuBounds bounds, double value)
{
  return bounds.low == value && bounds.high == value;
}

/* Looks through arithmetic that changes nothing, so that equal counts are more often the same node. */
static XpuNode *plainest(XpuIr *ir, XpuNode *length, int depth)
{
  gint64 at = 0;
  XpuNode *origin = xpu_ir_origin(ir, length, &at);
  length = origin->shape.rank ? length : origin;
  if (!depth || length->kind != XPU_NODE_MAP || length->n_inputs != 2 || length->type != XPU_TYPE_INT64)
    return length;
  XpuOp op = length->op;
  gboolean adds = op == XPU_OP_ADD || op == XPU_OP_SUB, scales = op == XPU_OP_MUL || op == XPU_OP_DIV;
  for (int i = 0; i < (op == XPU_OP_SUB || op == XPU_OP_DIV ? 1 : 2); i++) {
    XpuBounds own = xpu_ir_bounds(ir, length->inputs[i], 0),
              other = xpu_ir_bounds(ir, length->inputs[1 - i], 0);
    if ((adds && is_exactly(other, 0)) || (scales && is_exactly(other, 1)) ||
        (op == XPU_OP_MIN && own.high <= other.low) || (op == XPU_OP_MAX && own.low >= other.high))
      return plainest(ir, length->inputs[i], depth - 1);
  }
  return length;
}

XpuExtent xpu_onnx_node_extent(XpuOnnxNode *self, XpuNode *length)
{
  enum { MAX_DEPTH = 32 };
  length = length ? plainest(self->ir, length, MAX_DEPTH) : NULL;
  XpuBounds bounds = length ? xpu_ir_bounds(self->ir, length, 0) : (XpuBounds){0};
  if (bounds.high > (double)XPU_MAX_ELEMENTS) {
    xpu_build_fail(
        self->ir, XPU_ERROR_UNSUPPORTED,
        "has a dimension that depends on the model's input, and has no bound. Export with static shapes.");
    return (XpuExtent){0};
  }
  if (bounds.high <= MAX(bounds.low, 0))
    return (XpuExtent){(gint64)MAX(bounds.high, 0)};
  return (XpuExtent){(gint64)bounds.high,
                     bounds.low < 0 ? xpu_build_with_number(self->ir, XPU_OP_MAX, length, 0) : length};
}

void xpu_onnx_node_require_fixed(XpuOnnxNode *self, guint input, guint axes)
{
  if (xpu_counted_axes(&self->counts[input]) & axes)
    xpu_build_fail(
        self->ir, XPU_ERROR_UNSUPPORTED,
        "cannot take \"%s\", whose shape depends on the data. Export the model without post-processing.",
        self->node->inputs[input]);
}

/* Where axis @axis of a result of @rank is in an input, or -1. */
static int own_axis(const XpuNode *input, int axis, int rank)
{
  return input ? MAX(axis - rank + input->shape.rank, -1) : -1;
}

static XpuExtent broadcast_extent(XpuOnnxNode *self, guint n_inputs, int axis, int rank)
{
  XpuIr *ir = self->ir;
  XpuExtent result = {1};
  for (guint i = 0; i < n_inputs; i++) {
    int own = own_axis(self->inputs[i], axis, rank);
    if (own < 0)
      continue;
    XpuExtent next = {self->inputs[i]->shape.dims[own], self->counts[i].along[own]};
    if (!next.count && next.capacity != 1)
      return next;
    if (next.count && result.count && next.count != result.count)
      next.count = xpu_build_select(ir, xpu_build_with_number(ir, XPU_OP_EQUAL, result.count, 1), next.count,
                                    result.count);
    if (next.count)
      result = (XpuExtent){MAX(result.capacity, next.capacity), next.count};
  }
  return result;
}

void xpu_onnx_node_align(XpuOnnxNode *self, guint n_inputs)
{
  XpuIr *ir = self->ir;
  int rank = 0;
  for (guint i = 0; i < n_inputs; i++)
    rank = MAX(rank, self->inputs[i] ? self->inputs[i]->shape.rank : 0);
  for (int axis = 0; axis < rank; axis++) {
    XpuExtent extent = broadcast_extent(self, n_inputs, axis, rank);
    self->output_counts[0].along[axis] = extent.count;
    for (guint i = 0; i < n_inputs; i++) {
      int own = own_axis(self->inputs[i], axis, rank);
      XpuNode *count = own < 0 ? NULL : self->counts[i].along[own];
      if (count && count == extent.count) {
        self->inputs[i] = xpu_counted_refit(ir, self->inputs[i], own, extent.capacity);
      } else if (count) { /* It broadcasts if it turns out to be 1. */
        XpuNode *picks = xpu_build_select(ir, xpu_build_with_number(ir, XPU_OP_EQUAL, count, 1),
                                          xpu_build_integer(ir, 0), xpu_build_count_up(ir, extent.capacity));
        self->inputs[i] = xpu_build_gather(ir, self->inputs[i], picks, own);
      }
    }
  }
}

void xpu_counted_settle(XpuOnnxNode *self, guint output)
{
  XpuNode *node = self->outputs[output];
  gint64 count = xpu_shape_count(&node->shape);
  for (int i = 0; i < node->shape.rank; i++)
    if (node->shape.dims[i] == 0)
      self->output_counts[output].along[i] = NULL;
  if (!node->needs_device || xpu_type_is_float(node->type) || count > 2 * (gint64)XPU_MAX_RANK)
    return;
  XpuTensor *value = xpu_onnx_node_new_tensor(self, node->type, &node->shape);
  for (gint64 i = 0; i < count; i++) {
    XpuBounds bounds = xpu_ir_bounds(self->ir, node, i);
    if (bounds.low != bounds.high || (fabs(bounds.low) > 0x1p53 && fabs(bounds.low) < 0x1p63))
      return;
    xpu_tensor_set(value, i, bounds.low);
  }
  self->outputs[output] = xpu_build_constant(self->ir, value);
}
