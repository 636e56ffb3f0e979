/* Adds nodes to a graph.
 *
 * A builder that is given something impossible records why in ir->error and returns NULL, and every builder
 * passes a NULL operand on. So a caller chains them, and checks once at the end. Axes are not negative. */
#pragma once

#include "base/error.h"
#include "ir/ir.h"

/* Records the first fault, and returns NULL. The message continues a sentence that starts with the node. */
XpuNode *xpu_build_fail(XpuIr *ir, XpuError code, const char *format, ...) G_GNUC_PRINTF(3, 4);

XpuNode *xpu_build_input(XpuIr *ir, const char *name, XpuType type, const XpuShape *shape);
XpuNode *xpu_build_constant(XpuIr *ir, XpuTensor *value); /* takes a reference of its own */
XpuNode *xpu_build_scalar(XpuIr *ir, XpuType type, double value);

/* A node with the kind, type, shape and settings of @draft. */
XpuNode *xpu_build_like(XpuIr *ir, const XpuNode *draft, XpuNode *const *inputs, guint n_inputs);

XpuNode *xpu_build_view(XpuIr *ir, XpuNode *x, const XpuShape *shape, const XpuViewAxis *axes);
XpuNode *xpu_build_reshape(XpuIr *ir, XpuNode *x, const XpuShape *shape);
/* Axis i of the result is axis order[i] of @x. */
XpuNode *xpu_build_transpose(XpuIr *ir, XpuNode *x, const int *order);
XpuNode *xpu_build_swap_axes(XpuIr *ir, XpuNode *x, int a, int b);
/* Reshapes to @split, transposes, and reshapes to @merged. */
XpuNode *xpu_build_shuffle(XpuIr *ir, XpuNode *x, const XpuShape *split, const int *order,
                           const XpuShape *merged);
XpuNode *xpu_build_slice(XpuIr *ir, XpuNode *x, int axis, gint64 start, gint64 length, gint64 step);
XpuNode *xpu_build_broadcast(XpuIr *ir, XpuNode *x, const XpuShape *shape);
XpuNode *xpu_build_concat(XpuIr *ir, XpuNode *const *pieces, guint n_pieces, int axis);
XpuNode *xpu_build_gather(XpuIr *ir, XpuNode *x, XpuNode *indices, int axis);
/* A gather with known indices, as a view where they are regular enough. */
XpuNode *xpu_build_pick(XpuIr *ir, XpuNode *x, XpuTensor *indices, int axis);

/* These broadcast their operands. */
XpuNode *xpu_build_unary(XpuIr *ir, XpuOp op, XpuNode *x);
XpuNode *xpu_build_binary(XpuIr *ir, XpuOp op, XpuNode *a, XpuNode *b);
XpuNode *xpu_build_with_number(XpuIr *ir, XpuOp op, XpuNode *a, double b);
XpuNode *xpu_build_clamp(XpuIr *ir, XpuNode *x, double low, double high);
XpuNode *xpu_build_select(XpuIr *ir, XpuNode *condition, XpuNode *a, XpuNode *b);
XpuNode *xpu_build_cast(XpuIr *ir, XpuNode *x, XpuType type);
/* A node of its own with the value of @x, which is never folded away. */
XpuNode *xpu_build_copy(XpuIr *ir, XpuNode *x);

/* @size is the result's {height, width}. A convolution takes its window's size from @weights. */
XpuNode *xpu_build_conv(XpuIr *ir, XpuNode *x, XpuNode *weights, const XpuWindow *window,
                        const gint64 size[2]);
XpuNode *xpu_build_pool(XpuIr *ir, XpuOp op, XpuNode *x, const XpuWindow *window, const gint64 size[2]);
/* Both have at least two dimensions; the leading ones broadcast. */
XpuNode *xpu_build_matmul(XpuIr *ir, XpuNode *a, XpuNode *b);
XpuNode *xpu_build_reduce(XpuIr *ir, XpuOp op, XpuNode *x, guint axes);
XpuNode *xpu_build_softmax(XpuIr *ir, XpuNode *x, guint axes);

/* See XpuNodeKind. compose.h has the handier forms. */
XpuNode *xpu_build_merge(XpuIr *ir, XpuOp op, XpuNode *keys, XpuNode *positions, gint64 run, gint64 limit);
XpuNode *xpu_build_sorted_scatter(XpuIr *ir, XpuOp op, XpuNode *data, XpuNode *targets, XpuNode *updates);
XpuNode *xpu_build_suppress(XpuIr *ir, XpuNode *boxes, XpuNode *counts, XpuNode *overlap, gint64 limit);
