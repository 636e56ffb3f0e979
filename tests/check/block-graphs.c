/* The recipes of layers that share a kernel, or change their shape, only on a GPU that they fill. */
#include "graphs.h"

#include <math.h>

/* A LayerNorm, an RMS norm, or one that scales by the row's largest. */
static XpuNode *normalise(Maker *maker, XpuNode *x, int axis)
{
  XpuIr *ir = maker->ir;
  guint axes = 1U << axis;
  gint64 kind = pick(maker, 0, 3);
  XpuShape shape =
      axis == x->shape.rank - 1 ? XPU_SHAPE(x->shape.dims[axis]) : XPU_SHAPE(x->shape.dims[axis], 1, 1);
  if (kind > 1)
    x = xpu_build_binary(ir, XPU_OP_SUB, x, xpu_build_mean(ir, x, axes));
  XpuNode *size = kind ? xpu_build_unary(ir, XPU_OP_SQRT, xpu_build_mean(ir, xpu_build_square(ir, x), axes))
                       : xpu_build_reduce(ir, XPU_OP_MAX, xpu_build_unary(ir, XPU_OP_ABS, x), axes);
  x = xpu_build_binary(ir, XPU_OP_MUL, xpu_build_binary(ir, XPU_OP_DIV, x, size),
                       make_constant(maker, shape, 1));
  return xpu_build_binary(ir, XPU_OP_ADD, x, make_constant(maker, shape, 1));
}

/* A product of rows, or a 1x1 convolution of a picture, and a bias. */
static XpuNode *make_pointwise(Maker *maker, XpuNode *x, gint64 channels)
{
  XpuIr *ir = maker->ir;
  gboolean is_picture = x->shape.rank == 4;
  gint64 terms = x->shape.dims[is_picture ? 1 : 2];
  XpuNode *sums = is_picture
                      ? make_same_conv(maker, x, channels, 1)
                      : xpu_build_matmul(
                            ir, x, make_constant(maker, XPU_SHAPE(terms, channels), 2 / sqrt((double)terms)));
  XpuShape shape = is_picture ? XPU_SHAPE(channels, 1, 1) : XPU_SHAPE(channels);
  return xpu_build_binary(ir, XPU_OP_ADD, sums, make_constant(maker, shape, 1));
}

static XpuNode *make_rows(Maker *maker, gint64 least_rows, gint64 channels)
{
  gint64 rows = pick(maker, least_rows, least_rows + 40);
  return make_input(maker,
                    pick(maker, 0, 2) ? XPU_SHAPE(2, rows, channels) : XPU_SHAPE(2, channels, 1, rows));
}

static int channel_axis(const XpuNode *rows)
{
  return rows->shape.rank == 4 ? 1 : 2;
}

void make_mlp(Maker *maker)
{
  XpuIr *ir = maker->ir;
  gint64 channels = pick_channels(maker);
  XpuNode *x = make_rows(maker, 130, channels);
  XpuNode *operand = channels > 16 && pick(maker, 0, 2) ? normalise(maker, x, channel_axis(x)) : x;
  XpuNode *middle = make_silu(maker, make_pointwise(maker, operand, 2 * channels + pick_channels(maker)));
  if (pick(maker, 0, 3) == 0)
    middle = xpu_build_binary(ir, XPU_OP_MUL, middle, make_input(maker, middle->shape));
  xpu_ir_add_output(ir, "y", xpu_build_binary(ir, XPU_OP_ADD, make_pointwise(maker, middle, channels), x));
}

/* One in three has a squeeze-and-excitation gate, which needs the middle in memory. */
void make_inverted_residual(Maker *maker)
{
  XpuIr *ir = maker->ir;
  XpuShape shape = XPU_SHAPE(2, MIN(pick_channels(maker), 40), 0, 0);
  XpuWindow window = {.dilation = {1, 1}, .groups = 2 * shape.dims[1] + 8 * pick(maker, 0, 4)};
  gint64 size[2];
  for (int i = 0; i < 2; i++) {
    window.size[i] = pick(maker, 0, 1) ? 3 : pick(maker, 1, 5);
    window.stride[i] = pick(maker, 1, 2);
    window.pad[i] = pick(maker, 0, window.size[i] - 1);
    size[i] = pick(maker, 11, 15);
    shape.dims[2 + i] = size[i] * window.stride[i] - pick(maker, 0, 2);
  }
  XpuNode *x = make_layer(maker, make_input(maker, shape), window.groups, 1);
  XpuNode *weights = make_constant(maker, XPU_SHAPE(window.groups, 1, window.size[0], window.size[1]), 0.6);
  x = make_silu(maker, xpu_build_conv(ir, x, weights, &window, size));
  if (pick(maker, 0, 2) == 0)
    x = xpu_build_binary(ir, XPU_OP_MUL, x,
                         make_layer(maker, xpu_build_mean(ir, x, 3U << 2), window.groups, 1));
  finish_layer(maker, make_same_conv(maker, x, pick_channels(maker), 1));
}

void make_normalised_layer(Maker *maker)
{
  XpuNode *x = make_rows(maker, 1, pick(maker, 0, 1) ? pick(maker, 17, 100) : 32 * pick(maker, 1, 9));
  xpu_ir_add_output(maker->ir, "y",
                    make_pointwise(maker, normalise(maker, x, channel_axis(x)), pick_channels(maker)));
}

void make_narrow_conv(Maker *maker)
{
  XpuShape shape = XPU_SHAPE(2, pick(maker, 0, 1) ? 3 : MIN(pick_channels(maker), 24), 0, 0);
  XpuWindow window = {.dilation = {pick(maker, 1, 2), 1}, .groups = 1};
  gint64 size[2] = {17, 0};
  size[1] = 2 * pick(maker, 16, 19);
  for (int i = 0; i < 2; i++) {
    window.size[i] = pick(maker, 2 + i, 3 + i);
    window.stride[i] = pick(maker, 1, 2);
    window.pad[i] = pick(maker, 0, 2);
    shape.dims[2 + i] = size[i] * window.stride[i] - pick(maker, 0, 1);
  }
  XpuShape taps = XPU_SHAPE(pick(maker, 1, 16), shape.dims[1], window.size[0], window.size[1]);
  XpuNode *x = make_input(maker, shape);
  finish_layer(maker, xpu_build_conv(maker->ir, x, make_constant(maker, taps, 0.2), &window, size));
}

void make_pixel_shuffle(Maker *maker)
{
  XpuIr *ir = maker->ir;
  gint64 channels = pick(maker, 1, 3), factor = 2 * pick(maker, 1, 2), width = 4 * pick(maker, 16, 20),
         height = 67;
  XpuNode *x =
      make_same_conv(maker, make_input(maker, XPU_SHAPE(1, 3, height, width)), channels * factor * factor, 1);
  x = xpu_build_reshape(ir, x, &XPU_SHAPE(channels, factor, factor, height, width));
  x = xpu_build_transpose(ir, x, (int[]){0, 3, 1, 4, 2});
  xpu_ir_add_output(ir, "y",
                    xpu_build_reshape(ir, x, &XPU_SHAPE(1, channels, height * factor, width * factor)));
}

/* As a stage of a ResNet starts. */
void make_shortcut(Maker *maker)
{
  XpuIr *ir = maker->ir;
  gint64 stride = pick(maker, 1, 2), channels = pick(maker, 64, 72), size[2] = {32, 33};
  XpuWindow window = {.stride = {stride, stride}, .dilation = {1, 1}, .groups = 1};
  XpuNode *x = make_layer(
      maker, make_input(maker, XPU_SHAPE(1, 3, size[0] * stride, size[1] * stride - (stride - 1))), 32, 1);
  XpuNode *narrow = xpu_build_conv(ir, x, make_constant(maker, XPU_SHAPE(32, 32, 1, 1), 0.3), &window, size);
  XpuNode *shortcut =
      xpu_build_conv(ir, x, make_constant(maker, XPU_SHAPE(channels, 32, 1, 1), 0.3), &window, size);
  shortcut = xpu_build_binary(ir, XPU_OP_ADD, make_constant(maker, XPU_SHAPE(channels, 1, 1), 1), shortcut);
  XpuNode *sum =
      xpu_build_binary(ir, XPU_OP_ADD, make_pointwise(maker, make_silu(maker, narrow), channels), shortcut);
  xpu_ir_add_output(ir, "y", sum);
}

/* A depthwise layer with a wide window, of which a GPU takes half a vector at a time. */
void make_wide_depthwise(Maker *maker)
{
  XpuNode *x = make_picture(maker, MAX(pick_channels(maker), 2));
  gint64 side = pick(maker, 4, 7), channels = x->shape.dims[1];
  XpuWindow window = {.stride = {1, 1}, .dilation = {1, 1}, .pad = {side / 2, side / 2}, .groups = channels};
  XpuNode *weights = make_constant(maker, XPU_SHAPE(channels * pick(maker, 1, 2), 1, side, side), 0.3);
  finish_layer(maker, xpu_build_conv(maker->ir, x, weights, &window, x->shape.dims + 2));
}

void make_large_normalisation(Maker *maker)
{
  XpuNode *x = make_rows(maker, 130, pick(maker, 64, 100));
  xpu_ir_add_output(maker->ir, "y", normalise(maker, x, channel_axis(x)));
}

/* A row is shared by no more invocations than the narrowest subgroup has. */
void make_short_normalisation(Maker *maker)
{
  XpuNode *x = make_rows(maker, 20, pick(maker, 17, 32));
  xpu_ir_add_output(maker->ir, "y", normalise(maker, x, channel_axis(x)));
  xpu_ir_add_output(maker->ir, "shares", xpu_build_softmax(maker->ir, x, 1U << channel_axis(x)));
  xpu_ir_add_output(maker->ir, "least", xpu_build_reduce(maker->ir, XPU_OP_MIN, x, 1U << channel_axis(x)));
}

static XpuNode *add_any_layer(Maker *maker, XpuNode *x, GPtrArray *earlier)
{
  XpuIr *ir = maker->ir;
  XpuNode *other = earlier->pdata[pick(maker, 0, earlier->len - 1)];
  gint64 channels = x->shape.dims[1];
  XpuWindow window = {.stride = {1, 1}, .dilation = {1, 1}, .pad = {1, 1}, .groups = channels};
  switch (pick(maker, 0, 9)) {
  case 0: return channels > 16 ? normalise(maker, x, 1) : make_silu(maker, x);
  case 1:
    return xpu_shape_equal(&x->shape, &other->shape) ? xpu_build_binary(ir, XPU_OP_ADD, x, other)
                                                     : make_silu(maker, x);
  case 2:
    return channels > 40 ? xpu_build_slice(ir, x, 1, pick(maker, 0, 8), 24, 1)
                         : xpu_build_concat(ir, (XpuNode *[]){x, other}, 2, 1);
  case 3: return make_layer(maker, x, pick_channels(maker), 3);
  case 4:
  case 5:
    return xpu_build_conv(ir, x, make_constant(maker, XPU_SHAPE(channels, 1, 3, 3), 0.5), &window,
                          x->shape.dims + 2);
  default:
    return make_silu(
        maker,
        make_pointwise(maker, x, channels > 32 ? pick(maker, 1, 4) * 8 : 2 * channels + pick(maker, 0, 9)));
  }
}

/* The layers that can share kernels, in any order, with some of their results needed elsewhere. */
void make_tangled_blocks(Maker *maker)
{
  g_autoptr(GPtrArray) earlier = g_ptr_array_new();
  XpuNode *x = make_input(maker, XPU_SHAPE(1, pick(maker, 0, 1) ? 24 : pick_channels(maker), 9, 16));
  for (gint64 left = pick(maker, 4, 8); left > 0; left--) {
    g_ptr_array_add(earlier, x);
    x = add_any_layer(maker, x, earlier);
    if (left == 1 || pick(maker, 0, 9) == 0)
      xpu_ir_add_output(maker->ir, "y", x);
  }
}

void make_cropped_blocks(Maker *maker)
{
  static Recipe *const blocks[] = {make_attention, make_tangled_blocks, make_tangle, make_mobile_block};
  blocks[pick(maker, 0, G_N_ELEMENTS(blocks) - 1)](maker);
  crop_outputs(maker);
}

/* Each group has an even number of blocks of columns, of which the last need not be full. */
void make_wide_conv(Maker *maker)
{
  gint64 groups = pick(maker, 0, 3) ? 1 : 2, pairs = pick(maker, 1, 2);
  gint64 channels = 64 * pairs - (pick(maker, 0, 1) ? pick(maker, 0, 31) : 0);
  XpuNode *x = make_picture(maker, groups * MAX(pick_channels(maker), 2));
  finish_layer(maker, make_any_conv(maker, x, groups * channels, groups, TRUE));
}
