/* The scalar operations of map nodes, each with its meaning in C and in GLSL. */
#pragma once

#include "ir/tensor.h"

typedef enum {
  XPU_OP_CAST,
  XPU_OP_ADD,
  XPU_OP_SUB,
  XPU_OP_MUL,
  XPU_OP_DIV,
  XPU_OP_EXACT_DIV, /* slower, but a quotient that a float can hold is not off by a bit */
  XPU_OP_REMAINDER, /* has the sign of the dividend */
  XPU_OP_POW,
  XPU_OP_MIN,
  XPU_OP_MAX,
  XPU_OP_NEG,
  XPU_OP_ABS,
  XPU_OP_SIGN,
  XPU_OP_FLOOR,
  XPU_OP_CEIL,
  XPU_OP_ROUND,   /* ties to even */
  XPU_OP_TO_BYTE, /* the same, and then limited to -128 to 127. It stays a float. */
  XPU_OP_SQRT,
  XPU_OP_EXP,
  XPU_OP_LOG,
  XPU_OP_SIN,
  XPU_OP_COS,
  XPU_OP_ATAN,
  XPU_OP_TANH,
  XPU_OP_ERF,
  XPU_OP_SIGMOID,
  XPU_OP_SOFTPLUS,
  XPU_OP_IS_NAN,
  XPU_OP_EQUAL,
  XPU_OP_LESS,
  XPU_OP_LESS_EQUAL,
  XPU_OP_SELECT, /* a ? b : c */
  XPU_OP_GUARD,  /* a. Where b is not 0, the device has a wrong a, and its kernel raises an alarm. */
  XPU_N_OPS,
} XpuOp;

typedef struct {
  const char *name;
  int arity;
  gboolean compares; /* the result is a bool */
  /* Expressions over $0, $1 and $2, for floats and for ints. NULL when the operation is not defined there.
   * Functions that GLSL lacks are in codegen/kernels/common.glsl. */
  const char *float_glsl, *int_glsl;
} XpuOpInfo;

const XpuOpInfo *xpu_op_info(XpuOp op);

/* Not for XPU_OP_CAST and XPU_OP_SELECT, whose operands differ in type. */
double xpu_op_apply_float(XpuOp op, double a, double b);
gint64 xpu_op_apply_int(XpuOp op, gint64 a, gint64 b);

/* The value that @op, one of add, mul, min and max, starts a reduction from. */
double xpu_op_identity(XpuOp op);

/* Wraps @value round as an integer of @type does. */
gint64 xpu_wrap_int(XpuType type, gint64 value);
