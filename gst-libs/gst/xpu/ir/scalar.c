#include "ir/scalar.h"

#include <math.h>

const XpuOpInfo *xpu_op_info(XpuOp op)
{
  static const XpuOpInfo ops[XPU_N_OPS] = {
      [XPU_OP_CAST] = {"cast", 1, FALSE, "$0", "$0"},
      [XPU_OP_ADD] = {"add", 2, FALSE, "$0 + $1", "$0 + $1"},
      [XPU_OP_SUB] = {"sub", 2, FALSE, "$0 - $1", "$0 - $1"},
      [XPU_OP_MUL] = {"mul", 2, FALSE, "$0 * $1", "$0 * $1"},
      [XPU_OP_DIV] = {"div", 2, FALSE, "$0 / $1", "divide($0, $1)"},
      [XPU_OP_EXACT_DIV] = {"exact-div", 2, FALSE, "divide_exactly($0, $1)", NULL},
      [XPU_OP_REMAINDER] = {"remainder", 2, FALSE, "remainder($0, $1)", "$0 - divide($0, $1) * $1"},
      [XPU_OP_POW] = {"pow", 2, FALSE, "power($0, $1)", "whole_power($0, $1)"},
      [XPU_OP_MIN] = {"min", 2, FALSE, "min($0, $1)", "min($0, $1)"},
      [XPU_OP_MAX] = {"max", 2, FALSE, "max($0, $1)", "max($0, $1)"},
      [XPU_OP_NEG] = {"neg", 1, FALSE, "-$0", "-$0"},
      [XPU_OP_ABS] = {"abs", 1, FALSE, "abs($0)", "abs($0)"},
      [XPU_OP_SIGN] = {"sign", 1, FALSE, "sign($0)", "sign($0)"},
      [XPU_OP_FLOOR] = {"floor", 1, FALSE, "floor($0)", NULL},
      [XPU_OP_CEIL] = {"ceil", 1, FALSE, "ceil($0)", NULL},
      [XPU_OP_ROUND] = {"round", 1, FALSE, "roundEven($0)", NULL},
      [XPU_OP_TO_BYTE] = {"to-byte", 1, FALSE, "rounded_less(byte_bits($0), 0)", NULL},
      [XPU_OP_SQRT] = {"sqrt", 1, FALSE, "sqrt($0)", NULL},
      [XPU_OP_EXP] = {"exp", 1, FALSE, "exp($0)", NULL},
      [XPU_OP_LOG] = {"log", 1, FALSE, "log($0)", NULL},
      [XPU_OP_SIN] = {"sin", 1, FALSE, "sin(first_turn($0))", NULL},
      [XPU_OP_COS] = {"cos", 1, FALSE, "cos(first_turn($0))", NULL},
      [XPU_OP_ATAN] = {"atan", 1, FALSE, "arc_tangent($0)", NULL},
      [XPU_OP_TANH] = {"tanh", 1, FALSE, "safe_tanh($0)", NULL},
      [XPU_OP_ERF] = {"erf", 1, FALSE, "erf($0)", NULL},
      [XPU_OP_SIGMOID] = {"sigmoid", 1, FALSE, "sigmoid($0)", NULL},
      [XPU_OP_SOFTPLUS] = {"softplus", 1, FALSE, "softplus($0)", NULL},
      [XPU_OP_IS_NAN] = {"is-nan", 1, TRUE, "int(is_nan($0))", NULL},
      [XPU_OP_EQUAL] = {"equal", 2, TRUE, "int($0 == $1)", "int($0 == $1)"},
      [XPU_OP_LESS] = {"less", 2, TRUE, "int($0 < $1)", "int($0 < $1)"},
      [XPU_OP_LESS_EQUAL] = {"less-equal", 2, TRUE, "int($0 <= $1)", "int($0 <= $1)"},
      [XPU_OP_SELECT] = {"select", 3, FALSE, "$0 != 0 ? $1 : $2", "$0 != 0 ? $1 : $2"},
      [XPU_OP_GUARD] = {"guard", 2, FALSE, NULL, "$0"},
  };
  return &ops[op];
}

double xpu_op_apply_float(XpuOp op, double a, double b)
{
  switch (op) {
  case XPU_OP_ADD: return a + b;
  case XPU_OP_SUB: return a - b;
  case XPU_OP_MUL: return a * b;
  case XPU_OP_DIV:
  case XPU_OP_EXACT_DIV: return a / b;
  case XPU_OP_REMAINDER: return fmod(a, b);
  case XPU_OP_POW: return pow(a, b);
  case XPU_OP_MIN: return fmin(a, b);
  case XPU_OP_MAX: return fmax(a, b);
  case XPU_OP_NEG: return -a;
  case XPU_OP_ABS: return fabs(a);
  case XPU_OP_SIGN: return (a > 0) - (a < 0);
  case XPU_OP_FLOOR: return floor(a);
  case XPU_OP_CEIL: return ceil(a);
  case XPU_OP_ROUND: return nearbyint(a);
  case XPU_OP_TO_BYTE: return fmin(fmax(nearbyint(a), G_MININT8), G_MAXINT8);
  case XPU_OP_SQRT: return sqrt(a);
  case XPU_OP_EXP: return exp(a);
  case XPU_OP_LOG: return log(a);
  case XPU_OP_SIN: return sin(a);
  case XPU_OP_COS: return cos(a);
  case XPU_OP_ATAN: return atan(a);
  case XPU_OP_IS_NAN: return isnan(a) != 0;
  case XPU_OP_TANH: return tanh(a);
  case XPU_OP_ERF: return erf(a);
  case XPU_OP_SIGMOID: return 1 / (1 + exp(-a));
  case XPU_OP_SOFTPLUS: return fmax(a, 0) + log1p(exp(-fabs(a)));
  case XPU_OP_EQUAL: return a == b;
  case XPU_OP_LESS: return a < b;
  case XPU_OP_LESS_EQUAL: return a <= b;
  default: g_assert_not_reached();
  }
}

/* Rounded towards zero. */
static gint64 whole_power(gint64 base, gint64 exponent)
{
  guint64 result = exponent >= 0 || base == 1 || base == -1, factor = base;
  for (guint64 rest = exponent; rest; rest >>= 1, factor *= factor)
    result *= rest & 1 ? factor : 1;
  return (gint64)result;
}

/* Unsigned arithmetic wraps where signed would be undefined. Division by zero gives 0. */
gint64 xpu_op_apply_int(XpuOp op, gint64 a, gint64 b)
{
  guint64 x = a, y = b;
  switch (op) {
  case XPU_OP_ADD: return (gint64)(x + y);
  case XPU_OP_SUB: return (gint64)(x - y);
  case XPU_OP_MUL: return (gint64)(x * y);
  case XPU_OP_DIV: return b == 0 || b == -1 ? (gint64)(x * y) : a / b;
  case XPU_OP_REMAINDER: return (gint64)(x - (guint64)xpu_op_apply_int(XPU_OP_DIV, a, b) * y);
  case XPU_OP_POW: return whole_power(a, b);
  case XPU_OP_MIN: return MIN(a, b);
  case XPU_OP_MAX: return MAX(a, b);
  case XPU_OP_GUARD: return a;
  case XPU_OP_NEG: return (gint64)-x;
  case XPU_OP_ABS: return a < 0 ? (gint64)-x : a;
  case XPU_OP_SIGN: return (a > 0) - (a < 0);
  case XPU_OP_EQUAL: return a == b;
  case XPU_OP_LESS: return a < b;
  case XPU_OP_LESS_EQUAL: return a <= b;
  default: g_assert_not_reached();
  }
}

double xpu_op_identity(XpuOp op)
{
  if (op == XPU_OP_MIN || op == XPU_OP_MAX)
    return op == XPU_OP_MIN ? INFINITY : -INFINITY;
  return op == XPU_OP_MUL;
}

gint64 xpu_wrap_int(XpuType type, gint64 value)
{
  const XpuTypeInfo *info = xpu_type_info(type);
  int unused_bits = 64 - 8 * info->bytes;
  guint64 top = (guint64)value << unused_bits;
  if (type == XPU_TYPE_BOOL)
    return value != 0;
  return info->is_signed ? (gint64)top >> unused_bits : (gint64)(top >> unused_bits);
}
