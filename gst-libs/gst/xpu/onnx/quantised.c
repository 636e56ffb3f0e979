/* Quantised operators, spelled in floats. An 8-bit value less its zero point is exact even in fp16, and fp32
 * sums of their products are exact up to 2^24, so this gives the integer result. For a device with integer
 * kernels, passes/quantised.c finds these spellings again. */
#include "onnx/operator.h"

#include <math.h>

/* Gives each element along @axis of @x the value of its block. */
static XpuNode *spread_blocks(XpuOnnxNode *self, XpuNode *values, const XpuNode *x, int axis, gint64 block)
{
  XpuTensor *picks = xpu_onnx_node_new_tensor(self, XPU_TYPE_INT64, &XPU_SHAPE(x->shape.dims[axis]));
  if (xpu_onnx_node_failed(self) || values->shape.rank != x->shape.rank)
    return xpu_onnx_node_invalid(self, "has blocks %s that do not fit its input",
                                 xpu_shape_text(&values->shape).text);
  for (gint64 i = 0; i < picks->count; i++)
    picks->ints[i] = i / block;
  return xpu_build_pick(self->ir, values, picks, axis);
}

/* Lines a scale or zero point up with @axis of @x, unless it is one value for the whole tensor. */
static XpuNode *along_axis(XpuOnnxNode *self, XpuNode *values, const XpuNode *x, gint64 axis)
{
  if (!values || xpu_shape_count(&values->shape) == 1)
    return xpu_build_reshape(self->ir, values, &(XpuShape){0});
  gint64 block = xpu_onnx_node_int(self, "block_size", 0);
  if (block > 0)
    return spread_blocks(self, values, x, xpu_onnx_node_axis(self, axis, x->shape.rank), block);
  if (values->shape.rank != 1)
    return xpu_onnx_node_refuse(self, "a scale or zero point of shape %s",
                                xpu_shape_text(&values->shape).text);
  XpuShape shape = {x->shape.rank - xpu_onnx_node_axis(self, axis, x->shape.rank),
                    {values->shape.dims[0], 1, 1, 1, 1, 1, 1, 1}};
  return xpu_build_reshape(self->ir, values, &shape);
}

static XpuNode *as_float(XpuIr *ir, XpuNode *x)
{
  return xpu_build_cast(ir, x, XPU_TYPE_FLOAT32);
}

/* Input @input less the zero point at @zero_input, which may be absent. */
static XpuNode *centre(XpuOnnxNode *self, int input, int zero_input, gint64 axis)
{
  XpuNode *x = as_float(self->ir, self->inputs[input]), *zero = self->inputs[zero_input];
  return x && zero
             ? xpu_build_binary(self->ir, XPU_OP_SUB, x, as_float(self->ir, along_axis(self, zero, x, axis)))
             : x;
}

/* Input @input, whose scale and zero point are the next two. */
static XpuNode *dequantise(XpuOnnxNode *self, int input, gint64 axis)
{
  if (!self->inputs[input] || !self->inputs[input + 1])
    return xpu_onnx_node_invalid(self, "needs a scale for each of its inputs");
  XpuNode *scale = as_float(self->ir, along_axis(self, self->inputs[input + 1], self->inputs[input], axis));
  return xpu_build_binary(self->ir, XPU_OP_MUL, centre(self, input, input + 2, axis), scale);
}

/* Rounds @steps, adds @zero unless it is NULL, and saturates. */
static XpuNode *to_integer(XpuOnnxNode *self, XpuNode *steps, XpuNode *zero, XpuType type)
{
  XpuIr *ir = self->ir;
  const XpuTypeInfo *info = xpu_type_info(type);
  if (info->is_float || info->bytes > 2)
    return xpu_onnx_node_refuse(self, "a result of %s", info->name);
  double range = ldexp(1, 8 * info->bytes), low = info->is_signed ? -range / 2 : 0;
  XpuNode *y = xpu_build_unary(ir, XPU_OP_ROUND, steps);
  y = zero ? xpu_build_binary(ir, XPU_OP_ADD, y, as_float(ir, zero)) : y;
  return xpu_build_cast(ir, xpu_build_clamp(ir, y, low, low + range - 1), type);
}

XpuNode *xpu_lower_quantize(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0], *zero = self->inputs[2];
  gint64 axis = xpu_onnx_node_int(self, "axis", 1), wanted = xpu_onnx_node_int(self, "output_dtype", 0);
  XpuType type = zero ? zero->type : XPU_TYPE_UINT8;
  if (xpu_onnx_node_failed(self) || (wanted && !xpu_onnx_type(wanted, &type, &ir->error)))
    return NULL;
  XpuNode *steps = xpu_build_binary(ir, XPU_OP_DIV, as_float(ir, x),
                                    as_float(ir, along_axis(self, self->inputs[1], x, axis)));
  return to_integer(self, steps, along_axis(self, zero, x, axis), type);
}

XpuNode *xpu_lower_dequantize(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  gint64 axis = xpu_onnx_node_int(self, "axis", 1);
  gint64 wanted = xpu_onnx_node_int(self, "output_dtype", 0);
  XpuType type = self->inputs[1]->type;
  if (wanted && !xpu_onnx_type(wanted, &type, &ir->error))
    return NULL;
  return xpu_build_cast(ir, dequantise(self, 0, axis), type);
}

/* How far @x reaches below 0 and above it, as a list of two. One kernel finds both, for a few stripes of rows
 * at once. */
static XpuNode *find_reach(XpuIr *ir, XpuNode *x)
{
  enum { MOST_STRIPES = 8, LEAST_STRIPE = 2048 };
  gint64 count = xpu_shape_count(&x->shape),
         outer = xpu_shape_product(&x->shape, 0, MAX(x->shape.rank - 2, 0));
  gint64 rows = x->shape.rank > 1 ? x->shape.dims[x->shape.rank - 2] : 1;
  gint64 stripes = CLAMP(count / LEAST_STRIPE, 1, MOST_STRIPES);
  while (rows % stripes)
    stripes--;
  gint64 columns = x->shape.rank ? x->shape.dims[x->shape.rank - 1] : 1;
  g_autoptr(XpuTensor) signs = xpu_tensor_new(x->type, &XPU_SHAPE(2, 1, 1, 1, 1));
  xpu_tensor_set(signs, 0, -1);
  xpu_tensor_set(signs, 1, 1);
  XpuNode *both = xpu_build_binary(
      ir, XPU_OP_MUL, xpu_build_reshape(ir, x, &XPU_SHAPE(1, 1, outer, stripes, rows / stripes, columns)),
      xpu_build_constant(ir, signs));
  XpuNode *parts = xpu_build_reduce(ir, XPU_OP_MAX, both, 1U << 2 | 1U << 4 | 1U << 5);
  if (parts)
    parts->is_range = TRUE;
  return xpu_build_with_number(ir, XPU_OP_MAX, xpu_build_reduce(ir, XPU_OP_MAX, parts, 1U << 3), 0);
}

XpuNode *xpu_lower_dynamic_quantize(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0], *reach = find_reach(ir, x);
  XpuNode *below = xpu_build_as_scalar(ir, xpu_build_slice(ir, reach, 1, 0, 1, 1));
  XpuNode *range = xpu_build_binary(ir, XPU_OP_ADD,
                                    xpu_build_as_scalar(ir, xpu_build_slice(ir, reach, 1, 1, 1, 1)), below);
  XpuNode *scale = xpu_build_select(ir, xpu_build_with_number(ir, XPU_OP_EQUAL, range, 0),
                                    xpu_build_scalar(ir, x->type, 1),
                                    xpu_build_with_number(ir, XPU_OP_EXACT_DIV, range, 255));
  ir->needs_exact_products = TRUE;
  self->outputs[1] = scale;
  self->outputs[2] = to_integer(self, xpu_build_binary(ir, XPU_OP_DIV, below, scale), NULL, XPU_TYPE_UINT8);
  return to_integer(self, xpu_build_binary(ir, XPU_OP_DIV, x, scale), self->outputs[2], XPU_TYPE_UINT8);
}

XpuNode *xpu_lower_conv_integer(XpuOnnxNode *self)
{
  XpuNode *sums =
      xpu_onnx_node_lower_on(self, xpu_lower_conv, centre(self, 0, 2, 1), centre(self, 1, 3, 0), NULL);
  return xpu_build_cast(self->ir, sums, XPU_TYPE_INT32);
}

XpuNode *xpu_lower_matmul_integer(XpuOnnxNode *self)
{
  XpuNode *sums =
      xpu_onnx_node_lower_on(self, xpu_lower_matmul, centre(self, 0, 2, -2), centre(self, 1, 3, -1), NULL);
  return xpu_build_cast(self->ir, sums, XPU_TYPE_INT32);
}

enum { A, A_SCALE, A_ZERO, B, B_SCALE, B_ZERO, Y_SCALE, Y_ZERO, BIAS };

/* The operands' scales may vary along these axes of @sums. */
static XpuNode *requantise(XpuOnnxNode *self, XpuNode *sums, gint64 a_axis, gint64 b_axis)
{
  XpuIr *ir = self->ir;
  XpuNode **in = self->inputs;
  if (!sums)
    return NULL;
  XpuNode *scale = xpu_build_binary(ir, XPU_OP_MUL, as_float(ir, along_axis(self, in[A_SCALE], sums, a_axis)),
                                    as_float(ir, along_axis(self, in[B_SCALE], sums, b_axis)));
  scale = xpu_build_binary(ir, XPU_OP_EXACT_DIV, scale,
                           as_float(ir, along_axis(self, in[Y_SCALE], sums, a_axis)));
  return to_integer(self, xpu_build_binary(ir, XPU_OP_MUL, sums, scale),
                    along_axis(self, in[Y_ZERO], sums, a_axis), in[Y_ZERO]->type);
}

/* ONNX Runtime's forms of some operators may have the channels last. */
static XpuNode *move_channels(XpuOnnxNode *self, XpuNode *x, gboolean to_front)
{
  int order[XPU_MAX_RANK] = {0};
  if (!x || !xpu_onnx_node_int(self, "channels_last", g_str_has_prefix(self->node->op_type, "Nhwc")))
    return x;
  for (int i = 1, rest = x->shape.rank - 1; i <= rest; i++)
    order[i] = 1 + (i - 1 + (to_front ? rest - 1 : 1)) % rest;
  return xpu_build_transpose(self->ir, x, order);
}

XpuNode *xpu_lower_nhwc_max_pool(XpuOnnxNode *self)
{
  return move_channels(self,
                       xpu_onnx_node_lower_on(self, xpu_lower_max_pool,
                                              move_channels(self, self->inputs[0], TRUE), NULL, NULL),
                       FALSE);
}

XpuNode *xpu_lower_qlinear_conv(XpuOnnxNode *self)
{
  XpuNode *sums =
      xpu_onnx_node_lower_on(self, xpu_lower_conv, move_channels(self, centre(self, A, A_ZERO, 1), TRUE),
                             centre(self, B, B_ZERO, 0), self->inputs[BIAS]);
  return move_channels(self, requantise(self, sums, 1, 1), FALSE);
}

XpuNode *xpu_lower_qlinear_matmul(XpuOnnxNode *self)
{
  return requantise(self,
                    xpu_onnx_node_lower_on(self, xpu_lower_matmul, centre(self, A, A_ZERO, -2),
                                           centre(self, B, B_ZERO, -1), NULL),
                    -2, -1);
}

/* Quantises @y by the scale at input @scale, and the zero point after it, which may be absent. */
static XpuNode *quantise_result(XpuOnnxNode *self, XpuNode *y, int scale, XpuType type)
{
  XpuIr *ir = self->ir;
  if (!self->inputs[scale])
    return xpu_onnx_node_invalid(self, "needs a scale for its result");
  return to_integer(
      self, xpu_build_binary(ir, XPU_OP_DIV, y, as_float(ir, xpu_build_as_scalar(ir, self->inputs[scale]))),
      xpu_build_as_scalar(ir, self->inputs[scale + 1]), type);
}

/* QLinearSigmoid is Sigmoid between a dequantisation and a quantisation, and so on. */
XpuNode *xpu_lower_qlinear_unary(XpuOnnxNode *self)
{
  const XpuOperator *row = xpu_operator_find(self->node->op_type + strlen("QLinear"));
  XpuOnnxNode inner = *self;
  inner.op = row->op;
  inner.opset = xpu_onnx_node_int(self, "opset", self->opset);
  XpuNode *y = xpu_onnx_node_lower_on(&inner, row->lower, move_channels(self, dequantise(self, A, 1), TRUE),
                                      NULL, NULL);
  return quantise_result(self, move_channels(self, y, FALSE), A_ZERO + 1, self->inputs[A]->type);
}

XpuNode *xpu_lower_qlinear_binary(XpuOnnxNode *self)
{
  return quantise_result(self,
                         xpu_build_binary(self->ir, self->op, dequantise(self, A, 1), dequantise(self, B, 1)),
                         Y_SCALE, self->inputs[A]->type);
}

XpuNode *xpu_lower_qlinear_concat(XpuOnnxNode *self)
{
  guint count = self->n_inputs / 3;
  g_autofree XpuNode **pieces = g_new0(XpuNode *, count);
  for (guint i = 0; i < count; i++)
    pieces[i] = dequantise(self, 2 + 3 * (int)i, 1);
  int axis = xpu_onnx_node_axis(self, xpu_onnx_node_int(self, "axis", 1), self->inputs[2]->shape.rank);
  return xpu_onnx_node_failed(self) ? NULL
                                    : quantise_result(self, xpu_build_concat(self->ir, pieces, count, axis),
                                                      0, self->inputs[2]->type);
}

/* Scales the @sums of a product, for each column if @b_scale is a list, and adds @bias unless it is NULL. */
static XpuNode *scale_sums(XpuOnnxNode *self, XpuNode *sums, XpuNode *a_scale, XpuNode *b_scale,
                           XpuNode *bias)
{
  XpuIr *ir = self->ir;
  if (!sums)
    return NULL;
  XpuNode *scale = xpu_build_binary(ir, XPU_OP_MUL, as_float(ir, xpu_build_as_scalar(ir, a_scale)),
                                    as_float(ir, along_axis(self, b_scale, sums, -1)));
  sums = xpu_build_binary(ir, XPU_OP_MUL, sums, scale);
  return bias ? xpu_build_binary(ir, XPU_OP_ADD, sums, as_float(ir, bias)) : sums;
}

XpuNode *xpu_lower_qgemm(XpuOnnxNode *self)
{
  enum { C = B_ZERO + 1, RESULT_SCALE };
  XpuIr *ir = self->ir;
  XpuNode **in = self->inputs;
  XpuNode *bias =
      xpu_build_with_number(ir, XPU_OP_MUL, as_float(ir, in[C]), xpu_onnx_node_float(self, "alpha", 1));
  XpuNode *sums =
      xpu_onnx_node_lower_on(self, xpu_lower_gemm, centre(self, A, A_ZERO, 0),
                             centre(self, B, B_ZERO, !xpu_onnx_node_int(self, "transB", 0)), bias);
  XpuNode *y = scale_sums(self, sums, in[A_SCALE], in[B_SCALE], NULL);
  return in[RESULT_SCALE] ? quantise_result(self, y, RESULT_SCALE,
                                            in[RESULT_SCALE + 1] ? in[RESULT_SCALE + 1]->type : in[A]->type)
                          : y;
}

XpuNode *xpu_lower_matmul_to_float(XpuOnnxNode *self)
{
  XpuNode **in = self->inputs;
  XpuNode *sums =
      xpu_onnx_node_lower_on(self, xpu_lower_matmul, centre(self, 0, 4, -2), centre(self, 1, 5, -1), NULL);
  return xpu_build_cast(self->ir, scale_sums(self, sums, in[2], in[3], in[6]), in[2]->type);
}

XpuNode *xpu_lower_dynamic_matmul(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *a = as_float(ir, xpu_lower_dynamic_quantize(self));
  a = xpu_build_binary(ir, XPU_OP_SUB, a, as_float(ir, self->outputs[2]));
  return scale_sums(self, xpu_onnx_node_lower_on(self, xpu_lower_matmul, a, centre(self, 1, 3, -1), NULL),
                    self->outputs[1], self->inputs[2], self->inputs[4]);
}
