/* Operators that become maps. */
#include "onnx/operator.h"

#include <math.h>

XpuNode *xpu_lower_unary(XpuOnnxNode *self)
{
  return xpu_build_unary(self->ir, self->op, self->inputs[0]);
}

/* Before opset 7, "axis" says where the second operand's dimensions start. */
static XpuNode *second_operand(XpuOnnxNode *self)
{
  XpuNode *a = self->inputs[0], *b = self->inputs[1];
  if (self->opset >= 7 || !xpu_onnx_node_int(self, "broadcast", 0) || !xpu_onnx_node_attribute(self, "axis"))
    return b;
  XpuShape shape = b->shape;
  int axis = xpu_onnx_node_axis(self, xpu_onnx_node_int(self, "axis", 0), a->shape.rank);
  while (axis + shape.rank < a->shape.rank)
    shape.dims[shape.rank++] = 1;
  return xpu_build_reshape(self->ir, b, &shape);
}

XpuNode *xpu_lower_binary(XpuOnnxNode *self)
{
  return xpu_build_binary(self->ir, self->op, self->inputs[0], second_operand(self));
}

XpuNode *xpu_lower_reversed(XpuOnnxNode *self)
{
  return xpu_build_binary(self->ir, self->op, second_operand(self), self->inputs[0]);
}

XpuNode *xpu_lower_variadic(XpuOnnxNode *self)
{
  XpuNode *result = self->inputs[0];
  for (guint i = 1; i < self->n_inputs; i++)
    result = xpu_build_binary(self->ir, self->op, result, self->inputs[i]);
  return result;
}

XpuNode *xpu_lower_mean(XpuOnnxNode *self)
{
  return xpu_build_with_number(self->ir, XPU_OP_DIV, xpu_lower_variadic(self), self->n_inputs);
}

XpuNode *xpu_lower_pow(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *base = self->inputs[0], *exponent = second_operand(self);
  g_autoptr(XpuTensor) known =
      exponent && xpu_shape_count(&exponent->shape) == 1 ? xpu_fold(ir, exponent, NULL) : NULL;
  if (known && known->shape.rank <= base->shape.rank && xpu_tensor_get(known, 0) == 2)
    return xpu_build_square(ir, base);
  if (!exponent || xpu_type_is_float(base->type))
    return xpu_build_binary(ir, XPU_OP_POW, base, xpu_build_cast(ir, exponent, base->type));
  /* An integer's whole powers must be exact, and a float's are not. */
  XpuNode *whole = xpu_build_cast(ir, exponent, XPU_TYPE_INT64);
  XpuNode *power = xpu_build_binary(ir, XPU_OP_POW, xpu_build_cast(ir, base, XPU_TYPE_INT64), whole);
  if (xpu_type_is_float(exponent->type))
    power = xpu_build_select(
        ir, xpu_build_binary(ir, XPU_OP_EQUAL, xpu_build_cast(ir, whole, exponent->type), exponent), power,
        xpu_build_cast(ir,
                       xpu_build_binary(ir, XPU_OP_POW, xpu_build_cast(ir, base, exponent->type), exponent),
                       XPU_TYPE_INT64));
  return xpu_build_cast(ir, power, base->type);
}

XpuNode *xpu_lower_mod(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *divisor = self->inputs[1],
          *rest = xpu_build_binary(ir, XPU_OP_REMAINDER, self->inputs[0], divisor);
  if (xpu_onnx_node_int(self, "fmod", 0))
    return rest;
  /* The result takes the divisor's sign. */
  XpuNode *signs = xpu_build_binary(ir, XPU_OP_MUL, xpu_build_unary(ir, XPU_OP_SIGN, rest),
                                    xpu_build_unary(ir, XPU_OP_SIGN, divisor));
  return xpu_build_select(ir, xpu_build_with_number(ir, XPU_OP_LESS, signs, 0),
                          xpu_build_binary(ir, XPU_OP_ADD, rest, divisor), rest);
}

XpuNode *xpu_lower_reciprocal(XpuOnnxNode *self)
{
  XpuNode *x = self->inputs[0];
  return xpu_build_binary(self->ir, XPU_OP_DIV, xpu_build_scalar(self->ir, x->type, 1), x);
}

XpuNode *xpu_lower_tan(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  return xpu_build_binary(ir, XPU_OP_DIV, xpu_build_unary(ir, XPU_OP_SIN, self->inputs[0]),
                          xpu_build_unary(ir, XPU_OP_COS, self->inputs[0]));
}

XpuNode *xpu_lower_is_inf(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *found = xpu_build_filled(ir, XPU_TYPE_BOOL, &self->inputs[0]->shape, FALSE);
  for (int sign = -1; sign <= 1; sign += 2)
    if (xpu_onnx_node_int(self, sign < 0 ? "detect_negative" : "detect_positive", 1))
      found =
          xpu_build_binary(ir, XPU_OP_MAX, found,
                           xpu_build_with_number(ir, XPU_OP_EQUAL, self->inputs[0], sign * (double)INFINITY));
  return found;
}

XpuNode *xpu_lower_not(XpuOnnxNode *self)
{
  return xpu_build_with_number(self->ir, XPU_OP_EQUAL, self->inputs[0], 0);
}

XpuNode *xpu_lower_xor(XpuOnnxNode *self)
{
  return xpu_build_with_number(self->ir, XPU_OP_EQUAL, xpu_lower_binary(self), 0);
}

XpuNode *xpu_lower_where(XpuOnnxNode *self)
{
  return xpu_build_select(self->ir, self->inputs[0], self->inputs[1], self->inputs[2]);
}

XpuNode *xpu_lower_cast(XpuOnnxNode *self)
{
  XpuType type = XPU_TYPE_FLOAT32;
  if (!xpu_onnx_type(xpu_onnx_node_int(self, "to", 0), &type, &self->ir->error))
    return NULL;
  return xpu_build_cast(self->ir, self->inputs[0], type);
}

XpuNode *xpu_lower_cast_like(XpuOnnxNode *self)
{
  return xpu_build_cast(self->ir, self->inputs[0], self->inputs[1]->type);
}

XpuNode *xpu_lower_clip(XpuOnnxNode *self)
{
  static const struct {
    const char *name;
    XpuOp op;
  } bounds[] = {{"min", XPU_OP_MAX}, {"max", XPU_OP_MIN}};
  XpuNode *x = self->inputs[0];
  for (int i = 0; i < 2; i++) {
    if (xpu_onnx_node_attribute(self, bounds[i].name))
      x = xpu_build_with_number(self->ir, bounds[i].op, x, xpu_onnx_node_float(self, bounds[i].name, 0));
    else if (self->inputs[1 + i])
      x = xpu_build_binary(self->ir, bounds[i].op, x, self->inputs[1 + i]);
  }
  return x;
}

XpuNode *xpu_lower_relu(XpuOnnxNode *self)
{
  return xpu_build_with_number(self->ir, XPU_OP_MAX, self->inputs[0], 0);
}

/* The first input, with @replacement where it is negative. */
static XpuNode *replace_negatives(XpuOnnxNode *self, XpuNode *replacement)
{
  XpuNode *x = self->inputs[0];
  return xpu_build_select(self->ir, xpu_build_with_number(self->ir, XPU_OP_LESS, x, 0), replacement, x);
}

XpuNode *xpu_lower_leaky_relu(XpuOnnxNode *self)
{
  float slope = xpu_onnx_node_float(self, "alpha", 0.01F);
  return replace_negatives(self, xpu_build_with_number(self->ir, XPU_OP_MUL, self->inputs[0], slope));
}

XpuNode *xpu_lower_thresholded_relu(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  return xpu_build_select(
      ir, xpu_build_with_number(ir, XPU_OP_LESS_EQUAL, x, xpu_onnx_node_float(self, "alpha", 1)),
      xpu_build_scalar(ir, x->type, 0), x);
}

XpuNode *xpu_lower_prelu(XpuOnnxNode *self)
{
  XpuNode *x = self->inputs[0], *slope = self->inputs[1];
  if (self->opset < 7 && slope->shape.rank == 1 && slope->shape.dims[0] > 1)
    slope = xpu_onnx_node_per_channel(self, slope, x);
  return replace_negatives(self, xpu_build_binary(self->ir, XPU_OP_MUL, x, slope));
}

static XpuNode *elu(XpuOnnxNode *self, float alpha, double steepness)
{
  XpuIr *ir = self->ir;
  XpuNode *curve = xpu_build_with_number(
      ir, XPU_OP_SUB,
      xpu_build_unary(ir, XPU_OP_EXP, xpu_build_with_number(ir, XPU_OP_MUL, self->inputs[0], steepness)), 1);
  return replace_negatives(self, xpu_build_with_number(ir, XPU_OP_MUL, curve, alpha));
}

XpuNode *xpu_lower_elu(XpuOnnxNode *self)
{
  return elu(self, xpu_onnx_node_float(self, "alpha", 1), 1);
}

XpuNode *xpu_lower_celu(XpuOnnxNode *self)
{
  float alpha = xpu_onnx_node_float(self, "alpha", 1);
  return elu(self, alpha, 1.0 / alpha);
}

XpuNode *xpu_lower_softsign(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  return xpu_build_binary(ir, XPU_OP_DIV, x,
                          xpu_build_with_number(ir, XPU_OP_ADD, xpu_build_unary(ir, XPU_OP_ABS, x), 1));
}

XpuNode *xpu_lower_selu(XpuOnnxNode *self)
{
  return xpu_build_with_number(self->ir, XPU_OP_MUL,
                               elu(self, xpu_onnx_node_float(self, "alpha", 1.67326319F), 1),
                               xpu_onnx_node_float(self, "gamma", 1.05070102F));
}

static XpuNode *scale_and_shift(XpuIr *ir, XpuNode *x, double scale, double shift)
{
  return xpu_build_with_number(ir, XPU_OP_ADD, xpu_build_with_number(ir, XPU_OP_MUL, x, scale), shift);
}

static XpuNode *hard_sigmoid(XpuIr *ir, XpuNode *x, double alpha, double beta)
{
  return xpu_build_clamp(ir, scale_and_shift(ir, x, alpha, beta), 0, 1);
}

XpuNode *xpu_lower_hard_sigmoid(XpuOnnxNode *self)
{
  return hard_sigmoid(self->ir, self->inputs[0], xpu_onnx_node_float(self, "alpha", 0.2F),
                      xpu_onnx_node_float(self, "beta", 0.5F));
}

XpuNode *xpu_lower_hard_swish(XpuOnnxNode *self)
{
  XpuNode *x = self->inputs[0];
  return xpu_build_binary(self->ir, XPU_OP_MUL, x, hard_sigmoid(self->ir, x, 1.0 / 6, 0.5));
}

static XpuNode *swish(XpuOnnxNode *self, float usual_alpha)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  return xpu_build_binary(
      ir, XPU_OP_MUL, x,
      xpu_build_unary(
          ir, XPU_OP_SIGMOID,
          xpu_build_with_number(ir, XPU_OP_MUL, x, xpu_onnx_node_float(self, "alpha", usual_alpha))));
}

XpuNode *xpu_lower_swish(XpuOnnxNode *self)
{
  return swish(self, 1);
}

XpuNode *xpu_lower_quick_gelu(XpuOnnxNode *self)
{
  return swish(self, 1.702F);
}

XpuNode *xpu_lower_mish(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  return xpu_build_binary(ir, XPU_OP_MUL, x,
                          xpu_build_unary(ir, XPU_OP_TANH, xpu_build_unary(ir, XPU_OP_SOFTPLUS, x)));
}

/* ONNX Runtime's forms take a bias. */
static XpuNode *gelu(XpuOnnxNode *self, gboolean with_tanh)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[1] ? xpu_build_binary(ir, XPU_OP_ADD, self->inputs[0], self->inputs[1])
                               : self->inputs[0],
          *step;
  if (with_tanh) {
    double scale = sqrt(2 / G_PI);
    XpuNode *factor = scale_and_shift(ir, xpu_build_binary(ir, XPU_OP_MUL, x, x), 0.044715 * scale, scale);
    step = xpu_build_unary(ir, XPU_OP_TANH, xpu_build_binary(ir, XPU_OP_MUL, x, factor));
  } else {
    step = xpu_build_unary(ir, XPU_OP_ERF, xpu_build_with_number(ir, XPU_OP_MUL, x, 1 / G_SQRT2));
  }
  return xpu_build_binary(ir, XPU_OP_MUL, x, scale_and_shift(ir, step, 0.5, 0.5));
}

XpuNode *xpu_lower_gelu(XpuOnnxNode *self)
{
  return gelu(self, xpu_onnx_node_choice(self, "approximate", (const char *[]){"none", "tanh", NULL}));
}

XpuNode *xpu_lower_fast_gelu(XpuOnnxNode *self)
{
  return gelu(self, TRUE);
}
