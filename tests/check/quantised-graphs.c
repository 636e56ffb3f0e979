/* Random quantised networks. Their scales are powers of two, so every sum and product in them is exact, and a
 * device must give just what the evaluator does. */
#include "graphs.h"

#include <math.h>

/* Whole numbers that are 255 apart at most, and with @is_wide not centred on 0. */
static XpuNode *make_whole_weights(Maker *maker, XpuShape shape, gboolean is_wide)
{
  g_autoptr(XpuTensor) weights = xpu_tensor_new(XPU_TYPE_FLOAT32, &shape);
  gint64 least = is_wide ? pick(maker, -255, 0) : -128;
  for (gint64 i = 0; i < weights->count; i++)
    weights->floats[i] = (float)pick(maker, least, least + 255);
  return xpu_build_constant(maker->ir, weights);
}

/* Some of them saturate. */
static XpuNode *make_centred_bytes(Maker *maker, XpuNode *x)
{
  XpuNode *bytes =
      xpu_build_unary(maker->ir, XPU_OP_TO_BYTE, xpu_build_with_number(maker->ir, XPU_OP_MUL, x, 256));
  return pick(maker, 0, 3)
             ? xpu_build_with_number(maker->ir, XPU_OP_SUB, bytes, (double)pick(maker, -128, 127))
             : bytes;
}

void make_byte_conv(Maker *maker)
{
  gint64 groups = pick(maker, 0, 3) ? 1 : pick(maker, 2, 3), size[2];
  gint64 depth = MAX(pick_channels(maker), groups), channels = groups * pick_channels(maker);
  XpuNode *x = make_centred_bytes(maker, make_picture(maker, groups * depth));
  XpuWindow window = pick_window(maker, x, 2, size);
  window.groups = groups;
  XpuNode *weights = make_whole_weights(maker, XPU_SHAPE(channels, depth, window.size[0], window.size[1]),
                                        pick(maker, 0, 2) == 0);
  xpu_ir_add_output(maker->ir, "y", xpu_build_conv(maker->ir, x, weights, &window, size));
}

/* A network's first layer, whose pixels can be loaded in pairs. */
void make_byte_stem(Maker *maker)
{
  gint64 side = pick(maker, 3, 7), size[2] = {5, pick(maker, 4, 12)};
  XpuNode *x = make_centred_bytes(maker, make_input(maker, XPU_SHAPE(2, 3, 2 * size[0], 2 * size[1])));
  XpuWindow window = {.stride = {2, 2}, .dilation = {1, 1}, .pad = {side / 2, side / 2}, .groups = 1};
  XpuShape shape = XPU_SHAPE(pick_channels(maker), 3, side, side);
  XpuNode *weights = make_whole_weights(maker, shape, pick(maker, 0, 2) == 0);
  xpu_ir_add_output(maker->ir, "y", xpu_build_conv(maker->ir, x, weights, &window, size));
}

void make_byte_matmul(Maker *maker)
{
  gint64 stack = pick(maker, 1, 3), m = pick(maker, 5, 70), k = pick(maker, 5, 400), n = pick(maker, 5, 70);
  XpuNode *a = make_centred_bytes(maker, make_input(maker, XPU_SHAPE(stack, m, k)));
  XpuNode *b = make_whole_weights(maker, XPU_SHAPE(k, n), pick(maker, 0, 2) == 0);
  xpu_ir_add_output(maker->ir, "y", xpu_build_matmul(maker->ir, a, b));
}

typedef struct {
  XpuType type;
  double scale, zero_point;
} Quantiser;

/* For values of about @size. An even zero point keeps the way that ties are rounded. */
static Quantiser pick_quantiser(Maker *maker, double size)
{
  gboolean is_signed = pick(maker, 0, 1) != 0;
  double zero_point = pick(maker, 0, 2) ? 2 * (double)pick(maker, 32, 96) : 0;
  return (Quantiser){is_signed ? XPU_TYPE_INT8 : XPU_TYPE_UINT8, ldexp(size, (int)pick(maker, -7, -6)),
                     zero_point - (is_signed ? 128 : 0)};
}

/* As the importer spells a QuantizeLinear and a DequantizeLinear. */
static XpuNode *quantise(Maker *maker, XpuNode *x, Quantiser quantiser)
{
  XpuIr *ir = maker->ir;
  double low = quantiser.type == XPU_TYPE_INT8 ? -128 : 0;
  x = xpu_build_unary(ir, XPU_OP_ROUND, xpu_build_with_number(ir, XPU_OP_DIV, x, quantiser.scale));
  x = xpu_build_clamp(ir, xpu_build_with_number(ir, XPU_OP_ADD, x, quantiser.zero_point), low, low + 255);
  x = xpu_build_cast(ir, xpu_build_cast(ir, x, quantiser.type), XPU_TYPE_FLOAT32);
  return xpu_build_with_number(ir, XPU_OP_MUL, xpu_build_with_number(ir, XPU_OP_SUB, x, quantiser.zero_point),
                               quantiser.scale);
}

static XpuNode *requantise(Maker *maker, XpuNode *x)
{
  return quantise(maker, x, pick_quantiser(maker, 1));
}

static XpuNode *make_quantised_layer(Maker *maker, XpuNode *x, gint64 channels, gint64 groups)
{
  XpuIr *ir = maker->ir;
  gint64 side = groups > 1 || pick(maker, 0, 1) ? 3 : 1, depth = x->shape.dims[1] / groups;
  g_autoptr(XpuTensor) scales = xpu_tensor_new(XPU_TYPE_FLOAT32, &XPU_SHAPE(channels, 1, 1, 1));
  g_autoptr(XpuTensor) bias = xpu_tensor_new(XPU_TYPE_FLOAT32, &XPU_SHAPE(channels, 1, 1));
  for (gint64 i = 0; i < channels; i++) {
    scales->floats[i] = ldexpf(1, (int)pick(maker, -7, -6) - ilogb((double)side * sqrt((double)depth)));
    bias->floats[i] = (float)pick(maker, -64, 64) / 256;
  }
  XpuNode *weights = xpu_build_binary(
      ir, XPU_OP_MUL, make_whole_weights(maker, XPU_SHAPE(channels, depth, side, side), FALSE),
      xpu_build_constant(ir, scales));
  XpuWindow window = {.stride = {1, 1}, .dilation = {1, 1}, .pad = {side / 2, side / 2}, .groups = groups};
  x = xpu_build_binary(ir, XPU_OP_ADD, xpu_build_conv(ir, x, weights, &window, x->shape.dims + 2),
                       xpu_build_constant(ir, bias));
  return pick(maker, 0, 1) ? xpu_build_with_number(ir, XPU_OP_MAX, x, 0) : x;
}

/* What stands between layers, from a quantised @x to a result that is not yet. */
static XpuNode *make_link(Maker *maker, XpuNode *x, Quantiser quantiser)
{
  XpuIr *ir = maker->ir;
  gint64 channels = x->shape.dims[1], size[2];
  switch (pick(maker, 0, 8)) {
  case 0:
    return xpu_build_binary(ir, XPU_OP_ADD, x,
                            requantise(maker, make_quantised_layer(maker, x, channels, 1)));
  case 1:
    return xpu_build_binary(ir, XPU_OP_MUL, x,
                            requantise(maker, make_quantised_layer(maker, x, channels, 1)));
  case 2: {
    XpuNode *layer = make_quantised_layer(maker, x, pick_channels(maker), 1);
    return xpu_build_concat(
        ir,
        (XpuNode *[]){pick(maker, 0, 1) ? quantise(maker, layer, quantiser) : requantise(maker, layer), x}, 2,
        1);
  }
  case 3: {
    XpuWindow window = pick_window(maker, x, 1, size);
    return xpu_build_pool(ir, XPU_OP_MAX, x, &window, size);
  }
  case 4: return xpu_build_pad(ir, x, (int)pick(maker, 1, 3), 1, pick(maker, 0, 2), NULL);
  case 5: return xpu_build_swap_axes(ir, x, 1, (int)pick(maker, 2, 3));
  case 6: return xpu_build_slice(ir, x, 1, channels / 2, channels - channels / 2, 1);
  case 7: return make_quantised_layer(maker, x, channels, channels);
  default: {
    g_autoptr(XpuTensor) picks = xpu_tensor_new(XPU_TYPE_INT64, &XPU_SHAPE(x->shape.dims[2] + 2));
    for (gint64 i = 0; i < picks->count; i++)
      picks->ints[i] = i * x->shape.dims[2] / picks->count;
    return xpu_build_pick(ir, x, picks, 2);
  }
  }
}

void make_quantised_network(Maker *maker)
{
  XpuNode *x = requantise(maker, make_picture(maker, pick_channels(maker)));
  Quantiser quantiser = pick_quantiser(maker, 1);
  x = quantise(maker, make_quantised_layer(maker, x, pick_channels(maker), 1), quantiser);
  for (gint64 left = pick(maker, 1, 3); left > 0; left--) {
    x = make_link(maker, x, quantiser);
    quantiser = pick(maker, 0, 1) ? quantiser : pick_quantiser(maker, 1);
    x = quantise(maker, x, quantiser);
  }
  if (pick(maker, 0, 3) == 0)
    xpu_ir_add_output(maker->ir, "features", x);
  x = make_quantised_layer(maker, x, pick_channels(maker), 1);
  xpu_ir_add_output(maker->ir, "y", pick(maker, 0, 1) ? x : requantise(maker, x));
}
