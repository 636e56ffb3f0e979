/* Operators that choose some elements by their values. They know of counts themselves. */
#include "onnx/counted.h"

#include <math.h>

XpuNode *xpu_lower_top_k(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  int axis = xpu_onnx_node_axis(self, xpu_onnx_node_int(self, "axis", -1), x->shape.rank);
  gboolean largest = xpu_onnx_node_int(self, "largest", 1) != 0;
  XpuNode *k = self->opset < 10 ? xpu_build_integer(ir, xpu_onnx_node_int(self, "k", -1))
                                : xpu_onnx_node_element(self, 1, 0);
  if (xpu_onnx_node_failed(self))
    return NULL;
  if (k->value && (k->value->ints[0] < 0 || k->value->ints[0] > x->shape.dims[axis]))
    return xpu_onnx_node_invalid(self, "takes %" G_GINT64_FORMAT " elements of %" G_GINT64_FORMAT,
                                 k->value->ints[0], x->shape.dims[axis]);
  XpuExtent extent =
      xpu_onnx_node_extent(self, xpu_build_with_number(ir, XPU_OP_MIN, k, (double)x->shape.dims[axis]));
  XpuNode *rows = xpu_build_to_rows(
      ir, xpu_counted_fill(ir, x, &self->counts[0], 1U << axis, largest ? -INFINITY : NAN), axis);
  XpuNode *order = xpu_build_order(ir, largest ? XPU_OP_MAX : XPU_OP_MIN, rows, extent.capacity);
  self->output_counts[0] = self->counts[0];
  self->output_counts[0].along[axis] = extent.count;
  self->output_counts[1] = self->output_counts[0];
  self->outputs[1] = xpu_build_from_rows(ir, order, &x->shape, axis);
  return xpu_build_from_rows(ir, xpu_build_take(ir, rows, order), &x->shape, axis);
}

/* The row-major positions of the @marks, of which there are at most @most. Their number is @axis of the
 * output. */
static XpuNode *find(XpuOnnxNode *self, XpuNode *marks, gint64 most, int axis)
{
  XpuNode *count, *positions = xpu_build_find(self->ir, marks, most, &count);
  XpuExtent extent = xpu_onnx_node_extent(self, count);
  self->output_counts[0].along[axis] = extent.count;
  return xpu_counted_refit(self->ir, positions, 0, extent.capacity);
}

static XpuNode *marks_of(XpuOnnxNode *self, guint input)
{
  XpuNode *marks = xpu_build_cast(self->ir, self->inputs[input], XPU_TYPE_BOOL);
  return xpu_counted_fill(self->ir, marks, &self->counts[input], XPU_ALL_AXES, 0);
}

/* The coordinates along @axis of row-major @offsets into @shape. */
static XpuNode *coordinates(XpuIr *ir, XpuNode *offsets, const XpuShape *shape, int axis)
{
  offsets =
      xpu_build_with_number(ir, XPU_OP_DIV, offsets, (double)xpu_shape_product(shape, axis + 1, shape->rank));
  return xpu_build_with_number(ir, XPU_OP_REMAINDER, offsets, (double)shape->dims[axis]);
}

XpuNode *xpu_lower_non_zero(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuShape shape = self->inputs[0]->shape.rank ? self->inputs[0]->shape : XPU_SHAPE(1);
  XpuNode *offsets = find(self, marks_of(self, 0), xpu_shape_count(&shape), 1), *rows[XPU_MAX_RANK] = {0};
  for (int i = 0; offsets && i < shape.rank; i++)
    rows[i] =
        xpu_build_reshape(ir, coordinates(ir, offsets, &shape, i), &XPU_SHAPE(1, offsets->shape.dims[0]));
  return xpu_build_concat(ir, rows, shape.rank, 0);
}

XpuNode *xpu_lower_compress(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  if (!xpu_onnx_node_attribute(self, "axis")) {
    xpu_onnx_node_require_fixed(self, 0, XPU_ALL_AXES);
    x = xpu_build_flatten(ir, x);
  }
  int axis = xpu_onnx_node_axis(self, xpu_onnx_node_int(self, "axis", 0), x->shape.rank);
  if (xpu_onnx_node_failed(self) || self->inputs[1]->shape.rank != 1)
    return xpu_onnx_node_invalid(self, "needs a list as its condition");
  gint64 length = MIN(x->shape.dims[axis], self->inputs[1]->shape.dims[0]);
  XpuNode *marks = xpu_counted_fill(ir, xpu_counted_refit(ir, marks_of(self, 1), 0, length),
                                    &(XpuCounts){{self->counts[0].along[axis]}}, 1, 0);
  self->output_counts[0] = self->counts[0];
  return xpu_build_gather(ir, x, find(self, marks, length, axis), axis);
}

enum { BOXES, SCORES, MAX_PER_CLASS, IOU_THRESHOLD, SCORE_THRESHOLD };

/* Each box as its low corner and then its high one. */
static XpuNode *corners(XpuOnnxNode *self, XpuNode *boxes)
{
  XpuIr *ir = self->ir;
  XpuNode *a = xpu_build_slice(ir, boxes, 2, 0, 2, 1), *b = xpu_build_slice(ir, boxes, 2, 2, 2, 1);
  gboolean centred = xpu_onnx_node_int(self, "center_point_box", 0) != 0;
  b = xpu_build_with_number(ir, XPU_OP_MUL, b, centred ? 0.5 : 1);
  XpuNode *halves[] = {xpu_build_binary(ir, centred ? XPU_OP_SUB : XPU_OP_MIN, a, b),
                       xpu_build_binary(ir, centred ? XPU_OP_ADD : XPU_OP_MAX, a, b)};
  return xpu_build_concat(ir, halves, 2, 2);
}

/* Sorts the boxes of each class, and marks those that stay. Sets the @order that the marks are in. */
static XpuNode *suppress(XpuOnnxNode *self, XpuNode *boxes, XpuNode *scores, gint64 limit, XpuNode **order)
{
  XpuIr *ir = self->ir;
  const gint64 *dims = scores->shape.dims;
  XpuNode **in = self->inputs;
  XpuNode *passes =
      in[SCORE_THRESHOLD]
          ? xpu_build_binary(ir, XPU_OP_LESS, xpu_build_as_scalar(ir, in[SCORE_THRESHOLD]), scores)
          : xpu_build_binary(ir, XPU_OP_LESS_EQUAL, xpu_build_scalar(ir, scores->type, -INFINITY), scores);
  passes = xpu_counted_fill(ir, passes, &self->counts[SCORES], XPU_ALL_AXES, 0);
  XpuNode *keys = xpu_build_select(ir, passes, scores, xpu_build_scalar(ir, scores->type, -INFINITY));
  XpuNode *counts = xpu_build_flatten(
      ir, xpu_build_reduce(ir, XPU_OP_ADD, xpu_build_cast(ir, passes, XPU_TYPE_INT64), 1U << 2));
  *order = xpu_build_order(ir, XPU_OP_MAX, xpu_build_to_rows(ir, keys, 2), dims[2]);
  boxes = xpu_build_take(ir, corners(self, boxes),
                         xpu_build_reshape(ir, *order, &XPU_SHAPE(dims[0], dims[1] * dims[2])));
  XpuNode *overlap =
      in[IOU_THRESHOLD] ? xpu_build_as_scalar(ir, in[IOU_THRESHOLD]) : xpu_build_scalar(ir, scores->type, 0);
  return xpu_build_suppress(ir, xpu_build_reshape(ir, boxes, &XPU_SHAPE(dims[0] * dims[1], dims[2], 4)),
                            counts, overlap, limit);
}

XpuNode *xpu_lower_non_max_suppression(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *boxes = self->inputs[BOXES], *scores = self->inputs[SCORES], *order;
  xpu_onnx_node_require_fixed(self, BOXES, 1U << 0 | 1U << 2);
  gboolean counted = self->counts[BOXES].along[1] || self->counts[SCORES].along[2];
  if (boxes->shape.rank != 3 || scores->shape.rank != 3 || boxes->shape.dims[2] != 4 ||
      boxes->shape.dims[0] != scores->shape.dims[0] ||
      (!counted && boxes->shape.dims[1] != scores->shape.dims[2]))
    return xpu_onnx_node_invalid(self, "has boxes %s that do not fit its scores %s",
                                 xpu_shape_text(&boxes->shape).text, xpu_shape_text(&scores->shape).text);
  const XpuShape *shape = &scores->shape;
  const XpuTensor *most = xpu_onnx_node_constant(self, MAX_PER_CLASS);
  gint64 limit =
      most && most->count ? (gint64)fmax(fmin(xpu_tensor_get(most, 0), (double)shape->dims[2]), 0) : 0;
  XpuNode *marks = suppress(self, xpu_counted_refit(ir, boxes, 1, shape->dims[2]), scores, limit, &order);
  XpuNode *offsets = find(self, marks, shape->dims[0] * shape->dims[1] * limit, 0);
  XpuNode *columns[] = {coordinates(ir, offsets, shape, 0), coordinates(ir, offsets, shape, 1),
                        xpu_build_gather(ir, xpu_build_flatten(ir, order), offsets, 0)};
  for (int i = 0; i < 3; i++)
    columns[i] = xpu_build_along(ir, columns[i], 0, 2);
  return xpu_build_concat(ir, columns, 3, 1);
}
