#include "graphs.h"

#include "model/trial.h"

#include <math.h>

gint64 pick(Maker *maker, gint64 low, gint64 high)
{
  return g_rand_int_range(maker->random, (int)low, (int)high + 1);
}

/* Most channel counts in real networks are multiples of 8, and the kernels treat the others differently. */
gint64 pick_channels(Maker *maker)
{
  static const gint64 counts[] = {1, 2, 3, 4, 5, 7, 8, 8, 12, 16, 16, 17, 24, 32, 33, 40, 64, 72};
  return counts[pick(maker, 0, G_N_ELEMENTS(counts) - 1)];
}

XpuNode *make_input(Maker *maker, XpuShape shape)
{
  return xpu_build_input(maker->ir, "x", XPU_TYPE_FLOAT32, &shape);
}

XpuNode *make_picture(Maker *maker, gint64 channels)
{
  XpuShape shape = XPU_SHAPE(pick(maker, 1, 2), channels, 0, 0);
  shape.dims[2] = pick(maker, 1, 19);
  shape.dims[3] = pick(maker, 1, 35);
  return make_input(maker, shape);
}

XpuNode *make_constant(Maker *maker, XpuShape shape, double bound)
{
  g_autoptr(XpuTensor) tensor = xpu_tensor_new_random(XPU_TYPE_FLOAT32, &shape, maker->random, -bound, bound);
  return xpu_build_constant(maker->ir, tensor);
}

static XpuNode *make_weights(Maker *maker, XpuShape shape)
{
  return make_constant(maker, shape, 2 / sqrt((double)xpu_shape_product(&shape, 1, shape.rank)));
}

XpuNode *make_same_conv(Maker *maker, XpuNode *x, gint64 channels, gint64 size)
{
  XpuWindow window = {.stride = {1, 1}, .dilation = {1, 1}, .pad = {size / 2, size / 2}, .groups = 1};
  return xpu_build_conv(maker->ir, x, make_weights(maker, XPU_SHAPE(channels, x->shape.dims[1], size, size)),
                        &window, x->shape.dims + 2);
}

XpuNode *make_silu(Maker *maker, XpuNode *x)
{
  return xpu_build_binary(maker->ir, XPU_OP_MUL, x, xpu_build_unary(maker->ir, XPU_OP_SIGMOID, x));
}

XpuWindow pick_window(Maker *maker, const XpuNode *x, gint64 max_dilation, gint64 size[2])
{
  XpuWindow window = {.groups = 1};
  gboolean pointwise = pick(maker, 0, 3) == 0;
  for (int i = 0; i < 2; i++) {
    window.size[i] = pointwise ? 1 : pick(maker, 1, 4);
    window.stride[i] = pick(maker, 1, 2);
    window.dilation[i] = pick(maker, 1, max_dilation);
    gint64 reach = (window.size[i] - 1) * window.dilation[i];
    window.pad[i] = pick(maker, 0, reach);
    gint64 slack = x->shape.dims[2 + i] + window.pad[i] + pick(maker, 0, reach) - reach - 1;
    size[i] = MAX(slack, 0) / window.stride[i] + 1;
  }
  return window;
}

/* Half the results feed a convolution, and so are stored as feature maps. */
void finish_layer(Maker *maker, XpuNode *y)
{
  XpuIr *ir = maker->ir;
  if (pick(maker, 0, 1))
    y = xpu_build_binary(ir, XPU_OP_ADD, y, make_constant(maker, XPU_SHAPE(y->shape.dims[1], 1, 1), 1));
  if (pick(maker, 0, 2) == 0)
    y = xpu_build_binary(ir, XPU_OP_ADD, y, make_input(maker, y->shape));
  if (pick(maker, 0, 1))
    y = make_silu(maker, y);
  xpu_ir_add_output(ir, "y", pick(maker, 0, 1) ? y : make_same_conv(maker, y, 3, 1));
}

void crop_outputs(Maker *maker)
{
  for (guint i = 0; i < maker->ir->outputs->len; i++) {
    XpuNode **y = &xpu_ir_output(maker->ir, i)->node;
    for (int axis = 0; axis < (*y)->shape.rank; axis++) {
      gint64 whole = (*y)->shape.dims[axis];
      gint64 length = pick(maker, 0, 2) ? pick(maker, 1, (whole + 2) / 3) : whole;
      *y = xpu_build_slice(maker->ir, *y, axis, pick(maker, 0, whole - length), length, 1);
    }
  }
}

XpuNode *make_any_conv(Maker *maker, XpuNode *x, gint64 channels, gint64 groups, gboolean known_weights)
{
  gint64 size[2];
  XpuWindow window = pick_window(maker, x, 2, size);
  XpuShape shape = XPU_SHAPE(channels, x->shape.dims[1] / groups, window.size[0], window.size[1]);
  window.groups = groups;
  return xpu_build_conv(maker->ir, x, known_weights ? make_weights(maker, shape) : make_input(maker, shape),
                        &window, size);
}

void make_conv(Maker *maker)
{
  XpuNode *x = make_picture(maker, pick_channels(maker));
  finish_layer(maker, make_any_conv(maker, x, pick_channels(maker), 1, TRUE));
}

/* Many narrow pictures, which a patch tile lays side by side. */
void make_batched_conv(Maker *maker)
{
  XpuShape shape = XPU_SHAPE(pick(maker, 3, 6), 8, 0, 0);
  shape.dims[2] = pick(maker, 1, 7);
  shape.dims[3] = pick(maker, 1, 10);
  XpuNode *x = make_input(maker, shape);
  finish_layer(maker, make_any_conv(maker, x, pick_channels(maker), 1, TRUE));
}

/* Too large for the cache of a GPU with one compute unit. */
void make_large_maps(Maker *maker)
{
  XpuNode *x = make_input(maker, XPU_SHAPE(1, 8, 121, pick(maker, 110, 130)));
  xpu_ir_add_output(maker->ir, "y", make_same_conv(maker, make_same_conv(maker, x, 8, 1), 8, 1));
}

/* 3x3 with a stride of 1, and any padding. */
void make_dense_conv(Maker *maker)
{
  XpuNode *x = make_picture(maker, MAX(pick_channels(maker), 8));
  XpuWindow window = {.stride = {1, 1}, .dilation = {1, 1}, .groups = 1};
  gint64 size[2];
  for (int i = 0; i < 2; i++) {
    window.pad[i] = pick(maker, 0, 2);
    size[i] = MAX(x->shape.dims[2 + i] + window.pad[i] + pick(maker, 0, 2) - 2, 1);
  }
  XpuNode *weights = make_weights(maker, XPU_SHAPE(pick_channels(maker), x->shape.dims[1], 3, 3));
  finish_layer(maker, xpu_build_conv(maker->ir, x, weights, &window, size));
}

void make_grouped_conv(Maker *maker)
{
  gint64 groups = pick(maker, 1, 3);
  XpuNode *x = make_picture(maker, groups * pick(maker, 2, 9));
  gint64 channels = groups * pick(maker, 1, 17);
  finish_layer(maker, make_any_conv(maker, x, channels, groups, pick(maker, 0, 1) != 0));
}

void make_matmul(Maker *maker)
{
  gint64 stack = pick(maker, 1, 3), m = pick(maker, 1, 70), k = pick(maker, 1, 150), n = pick(maker, 1, 70);
  XpuNode *a = make_input(maker, XPU_SHAPE(stack, m, k));
  XpuShape shape = pick(maker, 0, 1) ? XPU_SHAPE(stack, n, k) : XPU_SHAPE(n, k);
  XpuNode *b = pick(maker, 0, 1) ? make_input(maker, shape) : make_constant(maker, shape, 1);
  XpuNode *y =
      xpu_build_matmul(maker->ir, a, xpu_build_swap_axes(maker->ir, b, shape.rank - 2, shape.rank - 1));
  xpu_ir_add_output(maker->ir, "y",
                    xpu_build_binary(maker->ir, XPU_OP_ADD, y, make_constant(maker, XPU_SHAPE(n), 1)));
}

static XpuNode *slide_window(Maker *maker, XpuNode *x)
{
  gint64 size[2], channels = x->shape.dims[1], kind = pick(maker, 0, 3);
  if (kind < 2)
    return make_any_conv(maker, x, channels * (1 + kind), channels, pick(maker, 0, 3) > 0);
  XpuWindow window = pick_window(maker, x, 1, size);
  return xpu_build_pool(maker->ir, kind == 2 ? XPU_OP_MAX : XPU_OP_ADD, x, &window, size);
}

void make_window(Maker *maker)
{
  finish_layer(maker, slide_window(maker, make_picture(maker, pick_channels(maker))));
}

static XpuNode *fold_rows(Maker *maker, XpuNode *x)
{
  static const XpuOp ops[] = {XPU_OP_ADD, XPU_OP_MAX, XPU_OP_MIN};
  guint axes = pick(maker, 1, 15);
  gint64 kind = pick(maker, 0, 4);
  return kind < 3 ? xpu_build_reduce(maker->ir, ops[kind], x, axes) : xpu_build_softmax(maker->ir, x, axes);
}

void make_row(Maker *maker)
{
  XpuNode *x = make_picture(maker, pick_channels(maker));
  if (pick(maker, 0, 1)) /* which puts the channels innermost */
    x = make_same_conv(maker, x, pick_channels(maker), 1);
  finish_layer(maker, fold_rows(maker, x));
}

/* Operands near either end of fp16's range, with weights that make the sums ordinary or huge. */
void make_extreme_conv(Maker *maker)
{
  XpuIr *ir = maker->ir;
  double size = pick(maker, 0, 1) ? 60000 : 2e-4;
  XpuNode *x = xpu_build_with_number(ir, XPU_OP_MUL, make_picture(maker, 8 * pick(maker, 1, 5)), size);
  xpu_ir_add_output(
      ir, "y",
      xpu_build_with_number(ir, XPU_OP_DIV, make_same_conv(maker, x, pick_channels(maker), 3), size));
}

/* A layer's, an RMS or a spelled-out softmax, along the channels or along the last axis. */
void make_normalisation(Maker *maker)
{
  XpuIr *ir = maker->ir;
  gint64 length = pick(maker, 0, 2) ? pick(maker, 17, 100) : pick(maker, 100, 1500),
         rows = pick(maker, 1, 40);
  gboolean of_channels = pick(maker, 0, 2) == 0;
  XpuNode *x = of_channels ? make_same_conv(maker, make_input(maker, XPU_SHAPE(2, 3, 3, rows)), length, 1)
                           : make_input(maker, XPU_SHAPE(2, rows, length));
  if (!of_channels && pick(maker, 0, 3) == 0) /* which lays the rows side by side */
    x = xpu_build_swap_axes(ir, make_same_conv(maker, make_input(maker, XPU_SHAPE(1, 3, length, 2)), rows, 1),
                            2, 3);
  guint axes = 1U << (of_channels ? 1 : x->shape.rank - 1);
  gint64 kind = pick(maker, 0, 2);
  if (kind)
    x = xpu_build_binary(ir, XPU_OP_SUB, x,
                         kind == 1 ? xpu_build_mean(ir, x, axes) : xpu_build_reduce(ir, XPU_OP_MAX, x, axes));
  x = kind == 2 ? xpu_build_unary(ir, XPU_OP_EXP, x) : x;
  XpuNode *size = kind == 2
                      ? xpu_build_mean(ir, x, axes)
                      : xpu_build_unary(ir, XPU_OP_SQRT, xpu_build_mean(ir, xpu_build_square(ir, x), axes));
  XpuNode *scale = make_constant(maker, of_channels ? XPU_SHAPE(length, 1, 1) : XPU_SHAPE(length), 1);
  xpu_ir_add_output(ir, "y",
                    xpu_build_binary(ir, XPU_OP_MUL, xpu_build_binary(ir, XPU_OP_DIV, x, size), scale));
  if (pick(maker, 0, 3) == 0)
    xpu_ir_add_output(ir, "size", size);
}

XpuNode *make_layer(Maker *maker, XpuNode *x, gint64 channels, gint64 size)
{
  XpuNode *sums = make_same_conv(maker, x, channels, size);
  return make_silu(maker, xpu_build_binary(maker->ir, XPU_OP_ADD, sums,
                                           make_constant(maker, XPU_SHAPE(channels, 1, 1), 1)));
}

/* Several layers on one operand, most of them alike. */
void make_siblings(Maker *maker)
{
  XpuIr *ir = maker->ir;
  XpuNode *x = make_picture(maker, pick_channels(maker));
  gboolean multiplies = pick(maker, 0, 2) == 0;
  for (gint64 left = pick(maker, 2, 5); left > 0; left--) {
    gint64 channels = pick(maker, 0, 4) ? 8 * pick(maker, 1, 3) : pick_channels(maker);
    XpuNode *y =
        multiplies ? xpu_build_matmul(ir, x, make_constant(maker, XPU_SHAPE(x->shape.dims[3], channels), 0.5))
                   : make_layer(maker, x, channels, pick(maker, 0, 4) ? 3 : 1);
    if (multiplies)
      y = xpu_build_binary(ir, pick(maker, 0, 4) ? XPU_OP_ADD : XPU_OP_MUL,
                           make_constant(maker, XPU_SHAPE(channels), 1), y);
    xpu_ir_add_output(ir, "y", make_same_conv(maker, y, 3, 1));
  }
}

/* With or without factors, a bias, a mask that hides whole blocks of keys, and heads that are reshaped. */
static void attend(Maker *maker, gint64 heads, gint64 queries, gint64 keys, gint64 depth, gint64 width)
{
  XpuIr *ir = maker->ir;
  XpuNode *q = make_input(maker, XPU_SHAPE(2, heads, queries, depth));
  XpuNode *k = xpu_build_swap_axes(ir, make_input(maker, XPU_SHAPE(2, heads, keys, depth)), 2, 3);
  if (pick(maker, 0, 1)) {
    q = xpu_build_with_number(ir, XPU_OP_MUL, q, 0.7);
    k = xpu_build_with_number(ir, XPU_OP_MUL, k, 0.9);
  }
  XpuNode *scores = xpu_build_matmul(ir, q, k);
  if (pick(maker, 0, 1))
    scores = xpu_build_binary(ir, XPU_OP_ADD, scores, make_input(maker, XPU_SHAPE(heads, queries, keys)));
  if (pick(maker, 0, 1)) {
    XpuNode *is_hidden = xpu_build_with_number(ir, XPU_OP_LESS, xpu_build_count_up(ir, keys),
                                               (double)pick(maker, 1, keys - 1));
    scores = xpu_build_select(ir, is_hidden,
                              xpu_build_scalar(ir, scores->type, pick(maker, 0, 1) ? -INFINITY : -G_MAXFLOAT),
                              scores);
  }
  if (pick(maker, 0, 1))
    scores = xpu_build_reshape(ir, scores, &XPU_SHAPE(2 * heads, queries, keys));
  XpuShape values = scores->shape;
  values.dims[values.rank - 2] = keys;
  values.dims[values.rank - 1] = width;
  XpuNode *y =
      xpu_build_matmul(ir, xpu_build_softmax(ir, scores, 1U << (values.rank - 1)), make_input(maker, values));
  y = pick(maker, 0, 1) ? y : make_silu(maker, y);
  xpu_ir_add_output(
      ir, "y",
      pick(maker, 0, 2) ? xpu_build_matmul(ir, y, make_constant(maker, XPU_SHAPE(width, 3), 0.2)) : y);
}

void make_attention(Maker *maker)
{
  gint64 heads = pick(maker, 1, 3), queries = pick(maker, 5, 70), keys = pick(maker, 17, 130);
  gint64 depth = pick(maker, 0, 1) ? 32 * pick(maker, 1, 2) : pick(maker, 5, 100);
  attend(maker, heads, queries, keys, depth, pick(maker, 0, 1) ? depth : pick(maker, 5, 128));
}

void make_long_attention(Maker *maker)
{
  gint64 queries = pick(maker, 35, 75),
         keys = pick(maker, 0, 1) ? pick(maker, 490, 530) : pick(maker, 1000, 1040);
  gint64 depth = pick(maker, 5, 32);
  attend(maker, 1, queries, keys, depth, pick(maker, 5, 64));
}

/* The maps after a layer lie beyond a transpose of any order. */
void make_turned_layer(Maker *maker)
{
  XpuIr *ir = maker->ir;
  XpuShape shape = {4};
  int order[4] = {0, 1, 2, 3};
  for (int i = 0; i < 4; i++) {
    int other = (int)pick(maker, 0, i);
    shape.dims[i] = pick(maker, i < 2 ? 1 : 5, i < 2 ? 4 : 12);
    order[i] = order[other];
    order[other] = i;
  }
  XpuNode *x = make_input(maker, shape);
  XpuNode *y =
      xpu_build_matmul(ir, x, make_constant(maker, XPU_SHAPE(shape.dims[3], pick(maker, 5, 20)), 0.3));
  y = xpu_build_transpose(ir, y, order);
  y = xpu_build_binary(ir, XPU_OP_MUL, y, make_constant(maker, XPU_SHAPE(y->shape.dims[1], 1, 1), 1));
  y = xpu_build_binary(ir, XPU_OP_SUB, make_input(maker, y->shape), y);
  xpu_ir_add_output(ir, "y", pick(maker, 0, 1) ? make_silu(maker, y) : y);
}

/* A depthwise layer, perhaps squeeze-and-excitation, and a pointwise one. */
void make_mobile_block(Maker *maker)
{
  XpuIr *ir = maker->ir;
  gint64 channels = pick_channels(maker), height = pick(maker, 3, 9), width = pick(maker, 3, 9);
  XpuNode *x = make_input(maker, XPU_SHAPE(1, channels, height, width));
  x = make_silu(maker, make_any_conv(maker, x, channels, channels, TRUE));
  if (pick(maker, 0, 2) == 0)
    x = xpu_build_binary(
        ir, XPU_OP_MUL, x,
        make_layer(maker, make_layer(maker, xpu_build_mean(ir, x, 3U << 2), 8, 1), channels, 1));
  finish_layer(maker, make_same_conv(maker, x, pick_channels(maker), 1));
}

/* Every operation, on floats from -128 to 128 and on integers, wherever it is defined. */
void make_scalar_ops(Maker *maker)
{
  XpuIr *ir = maker->ir;
  XpuShape shape = XPU_SHAPE(3, pick(maker, 40, 50));
  XpuNode *unit = make_input(maker, shape), *other = make_input(maker, shape);
  XpuNode *wide = xpu_build_with_number(ir, XPU_OP_MUL, unit, 128),
          *small = xpu_build_with_number(ir, XPU_OP_MUL, other, 4);
  XpuNode *whole = xpu_build_unary(ir, XPU_OP_ROUND, small),
          *is_less = xpu_build_binary(ir, XPU_OP_LESS, unit, other);
  XpuType integer = pick(maker, 0, 1) ? XPU_TYPE_INT64 : XPU_TYPE_INT8;
  for (XpuOp op = XPU_OP_ADD; op < XPU_OP_SELECT; op++) {
    gboolean needs_positive = op == XPU_OP_SQRT || op == XPU_OP_LOG;
    XpuNode *a = needs_positive ? xpu_build_unary(ir, XPU_OP_ABS, wide) : op == XPU_OP_EXP ? small : wide;
    XpuNode *b = op == XPU_OP_POW         ? whole
                 : op == XPU_OP_REMAINDER ? xpu_build_scalar(ir, a->type, -1e-5)
                                          : small;
    xpu_ir_add_output(ir, xpu_op_info(op)->name, xpu_build_binary(ir, op, a, b));
    if (xpu_op_info(op)->int_glsl)
      xpu_ir_add_output(
          ir, xpu_op_info(op)->name,
          xpu_build_binary(ir, op, xpu_build_cast(ir, a, integer), xpu_build_cast(ir, small, integer)));
  }
  xpu_ir_add_output(ir, "select", xpu_build_select(ir, is_less, wide, small));
  xpu_ir_add_output(ir, "sum", xpu_build_reduce(ir, XPU_OP_ADD, xpu_build_cast(ir, wide, XPU_TYPE_INT32), 2));
}

/* Whole numbers from 0 to @high, so that ties and repeats are common, and arithmetic is exact. */
static XpuNode *make_whole_numbers(Maker *maker, XpuShape shape, gint64 high)
{
  XpuNode *sizes = xpu_build_unary(maker->ir, XPU_OP_ABS, make_input(maker, shape));
  return xpu_build_unary(maker->ir, XPU_OP_ROUND,
                         xpu_build_with_number(maker->ir, XPU_OP_MUL, sizes, (double)high));
}

void make_sort(Maker *maker)
{
  XpuIr *ir = maker->ir;
  gint64 rows = pick(maker, 1, 5), length = pick(maker, 2, 300);
  XpuNode *keys =
      xpu_build_with_number(ir, XPU_OP_SUB, make_whole_numbers(maker, XPU_SHAPE(rows, length), 90), 40);
  if (pick(maker, 0, 1))
    keys = xpu_build_cast(ir, keys, XPU_TYPE_INT32);
  else
    keys = xpu_build_select(ir, xpu_build_with_number(ir, XPU_OP_EQUAL, keys, 7),
                            xpu_build_scalar(ir, keys->type, NAN), keys);
  XpuOp op = pick(maker, 0, 1) ? XPU_OP_MAX : XPU_OP_MIN;
  xpu_ir_add_output(ir, "order",
                    xpu_build_order(ir, op, keys, pick(maker, 0, 2) ? pick(maker, 1, length) : length));
}

/* Some targets lie outside the data. */
void make_scatter(Maker *maker)
{
  static const XpuOp ops[] = {XPU_OP_SELECT, XPU_OP_ADD, XPU_OP_MAX};
  XpuIr *ir = maker->ir;
  gint64 rows = pick(maker, 1, 60), width = pick(maker, 1, 9), updates = pick(maker, 1, 60);
  XpuNode *targets =
      xpu_build_with_number(ir, XPU_OP_SUB, make_whole_numbers(maker, XPU_SHAPE(updates), rows + 3), 2);
  XpuNode *data = make_input(maker, XPU_SHAPE(rows, width)),
          *values = make_input(maker, XPU_SHAPE(updates, width)), *count;
  for (guint i = 0; i < G_N_ELEMENTS(ops); i++)
    xpu_ir_add_output(
        ir, xpu_op_info(ops[i])->name,
        xpu_build_scatter(ir, ops[i], data, xpu_build_cast(ir, targets, XPU_TYPE_INT64), values));
  xpu_ir_add_output(
      ir, "found", xpu_build_find(ir, xpu_build_with_number(ir, XPU_OP_LESS, data, 0), rows * width, &count));
  xpu_ir_add_output(ir, "count", count);
}

void make_suppression(Maker *maker)
{
  XpuIr *ir = maker->ir;
  gint64 rows = pick(maker, 1, 9), length = pick(maker, 1, 700);
  XpuNode *low = make_whole_numbers(maker, XPU_SHAPE(rows, length, 2), 30);
  XpuNode *high = xpu_build_binary(ir, XPU_OP_ADD, low, make_whole_numbers(maker, low->shape, 20));
  XpuNode *counts =
      xpu_build_cast(ir, make_whole_numbers(maker, XPU_SHAPE(rows), 2 * length), XPU_TYPE_INT64);
  /* No ratio of such small areas is near the threshold, so a division that is not exact changes nothing. */
  XpuNode *threshold = xpu_build_scalar(ir, XPU_TYPE_FLOAT32, 1.0 / 3 + 1e-4);
  xpu_ir_add_output(ir, "kept",
                    xpu_build_suppress(ir, xpu_build_concat(ir, (XpuNode *[]){low, high}, 2, 2), counts,
                                       threshold, pick(maker, 0, 1) ? length : pick(maker, 1, 40)));
}

static XpuNode *slice_randomly(Maker *maker, XpuNode *x)
{
  int axis = (int)pick(maker, 0, 3);
  gint64 size = x->shape.dims[axis], start = pick(maker, 0, size - 1), step = pick(maker, 1, 2);
  if (pick(maker, 0, 3) == 0)
    return xpu_build_slice(maker->ir, x, axis, start, start / step + 1, -step);
  return xpu_build_slice(maker->ir, x, axis, start / 2, (size - 1 - start / 2) / step + 1, step);
}

/* Splits an axis in two, and joins the halves the other way round, as a channel shuffle does. */
static XpuNode *shuffle_randomly(Maker *maker, XpuNode *x)
{
  int axis = (int)pick(maker, 1, 3);
  gint64 size = x->shape.dims[axis], factor = pick(maker, 2, 4);
  while (size % factor)
    factor--;
  XpuShape split = XPU_SHAPE(xpu_shape_product(&x->shape, 0, axis), factor, size / factor,
                             xpu_shape_product(&x->shape, axis + 1, 4));
  return xpu_build_reshape(
      maker->ir, xpu_build_swap_axes(maker->ir, xpu_build_reshape(maker->ir, x, &split), 1, 2), &x->shape);
}

/* Picks, repeats or drops elements along @axis until it has @length. */
static XpuNode *resample(Maker *maker, XpuNode *x, int axis, gint64 length)
{
  if (x->shape.dims[axis] == length)
    return x;
  g_autoptr(XpuTensor) indices = xpu_tensor_new(XPU_TYPE_INT64, &XPU_SHAPE(length));
  for (gint64 i = 0; i < length; i++)
    indices->ints[i] = i * x->shape.dims[axis] / length;
  return xpu_build_pick(maker->ir, x, indices, axis);
}

/* @x with the shape of @model, but along @free_axis. */
static XpuNode *fit(Maker *maker, XpuNode *x, const XpuNode *model, int free_axis)
{
  for (int i = 0; i < 4; i++)
    x = i == free_axis ? x : resample(maker, x, i, model->shape.dims[i]);
  return x;
}

static XpuNode *pick_value(Maker *maker, const GPtrArray *values, guint among_last)
{
  return values->pdata[values->len - pick(maker, 1, MIN(values->len, among_last))];
}

static XpuNode *join_randomly(Maker *maker, XpuNode *x, const GPtrArray *values)
{
  int axis = pick(maker, 0, 2) ? 1 : (int)pick(maker, 0, 3), count = (int)pick(maker, 2, 4);
  XpuNode *pieces[4] = {x};
  for (int i = 1; i < count; i++)
    pieces[i] =
        fit(maker,
            pick(maker, 0, 5) ? pick_value(maker, values, 5) : make_constant(maker, XPU_SHAPE(1, 1, 1, 1), 1),
            x, axis);
  return xpu_build_concat(maker->ir, pieces, count, axis);
}

static XpuNode *grow(Maker *maker, const GPtrArray *values)
{
  XpuIr *ir = maker->ir;
  XpuNode *x = pick_value(maker, values, 2);
  gint64 choice = xpu_shape_count(&x->shape) > 20000 ? 0 : pick(maker, 0, 12),
         channels = pick_channels(maker);
  switch (choice) {
  case 0: return slice_randomly(maker, x);
  case 1: return xpu_build_swap_axes(ir, x, 3, (int)pick(maker, 1, 2));
  case 2: return shuffle_randomly(maker, x);
  case 3: return resample(maker, x, 2, 2 * x->shape.dims[2]);
  case 4:
  case 5: return join_randomly(maker, x, values);
  case 6:
    return xpu_build_binary(ir, pick(maker, 0, 1) ? XPU_OP_ADD : XPU_OP_MAX, x,
                            fit(maker, pick_value(maker, values, 6), x, -1));
  case 7: return make_silu(maker, x);
  case 8: return slide_window(maker, x);
  case 9:
    return xpu_build_binary(
        ir, XPU_OP_MUL, x,
        xpu_build_unary(ir, XPU_OP_SIGMOID,
                        fold_rows(maker, xpu_build_with_number(ir, XPU_OP_MUL, x, 0.05))));
  default: return make_same_conv(maker, x, channels, 1 + 2 * pick(maker, 0, 1));
  }
}

/* Values that are shared, sliced, shuffled and joined, as fusion and the memory planner least like them. */
void make_tangle(Maker *maker)
{
  g_autoptr(GPtrArray) values = g_ptr_array_new();
  gint64 channels = pick_channels(maker), height = pick(maker, 2, 8), width = pick(maker, 2, 12);
  g_ptr_array_add(values, make_input(maker, XPU_SHAPE(2, channels, height, width)));
  for (gint64 left = pick(maker, 4, 14); left > 0; left--) {
    g_ptr_array_add(values, grow(maker, values));
    g_assert_no_error(maker->ir->error);
  }
  xpu_ir_add_output(maker->ir, "last", values->pdata[values->len - 1]);
  xpu_ir_add_output(maker->ir, "other", pick_value(maker, values, 6));
}

XpuIr *make_graph(Recipe *recipe, guint seed)
{
  g_autoptr(GRand) random = g_rand_new_with_seed(seed);
  Maker maker = {xpu_ir_new(), random};
  recipe(&maker);
  g_assert_no_error(maker.ir->error);
  return maker.ir;
}
