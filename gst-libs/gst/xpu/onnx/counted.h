/* Tensors with dimensions that depend on the data: see XpuCounts.
 *
 * Most lowerings know nothing of counts. counted-rules.c says how each of them carries counts from its inputs
 * to its outputs, and one that it does not list is refused a counted input. */
#pragma once

#include "onnx/operator.h"

#define XPU_ALL_AXES (~0U)

/* One dimension. @count is NULL if it is fixed. */
typedef struct {
  gint64 capacity;
  XpuNode *count;
} XpuExtent;

/* A bit for each axis that has a count. */
guint xpu_counted_axes(const XpuCounts *counts);
/* The true dimensions of @x: one as an int64 scalar, or all as a list. */
XpuNode *xpu_counted_length(XpuIr *ir, const XpuNode *x, const XpuCounts *counts, int axis);
XpuNode *xpu_counted_shape(XpuIr *ir, const XpuNode *x, const XpuCounts *counts);
/* @x with @value, or the nearest that its type has, beyond the counts of @axes. */
XpuNode *xpu_counted_fill(XpuIr *ir, XpuNode *x, const XpuCounts *counts, guint axes, double value);
/* Cuts or pads @axis. */
XpuNode *xpu_counted_refit(XpuIr *ir, XpuNode *x, int axis, gint64 capacity);

XpuNode *xpu_onnx_node_length(XpuOnnxNode *self, guint input, int axis);
/* An element of an input that lists dimensions or positions, as an int64 scalar. */
XpuNode *xpu_onnx_node_element(XpuOnnxNode *self, guint input, gint64 at);
/* The dimension of this @length. It is a fault if the length has no bound. */
XpuExtent xpu_onnx_node_extent(XpuOnnxNode *self, XpuNode *length);
/* Refuses the node if @axes of an input have counts. */
void xpu_onnx_node_require_fixed(XpuOnnxNode *self, guint input, guint axes);
/* Gives the first @n_inputs the same capacities, as far as they broadcast, and the output their counts. */
void xpu_onnx_node_align(XpuOnnxNode *self, guint n_inputs);

/* What lowers this node: @lower itself, unless counts are involved. */
XpuLowering *xpu_counted_lowering(const XpuOnnxNode *self, XpuLowering *lower);
/* Makes an output a constant if it is shape arithmetic that no count affects after all. */
void xpu_counted_settle(XpuOnnxNode *self, guint output);

/* counted-movement.c: in place of the lowerings of these names. */
XpuLowering xpu_counted_reshape, xpu_counted_flatten, xpu_counted_squeeze, xpu_counted_unsqueeze,
    xpu_counted_slice, xpu_counted_split, xpu_counted_concat, xpu_counted_pad, xpu_counted_tile,
    xpu_counted_expand, xpu_counted_constant_of_shape, xpu_counted_range;
