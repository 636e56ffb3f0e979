/* What can be said of an integer before it is computed. This is how a dimension that depends on the data gets
 * its capacity, and how the fixed dimensions beside it stay constants. */
#pragma once

#include "ir/ir.h"

/* Either end may be infinite. */
typedef struct {
  double low, high;
} XpuBounds;

XpuBounds xpu_bounds_either(XpuBounds a, XpuBounds b);
/* Of a map's result, before it is rounded or wrapped round. An operation of one operand ignores @b. */
XpuBounds xpu_bounds_apply(XpuOp op, XpuBounds a, XpuBounds b);

/* Of the element of @node at the row-major offset @at. */
XpuBounds xpu_ir_bounds(XpuIr *ir, XpuNode *node, gint64 at);
/* Follows that element back through views, reshapes and concats, and moves *@at with it. */
XpuNode *xpu_ir_origin(XpuIr *ir, XpuNode *node, gint64 *at);
