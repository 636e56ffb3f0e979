/* Matrix products. */
#include "onnx/operator.h"

XpuNode *xpu_lower_matmul(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *a = self->inputs[0], *b = self->inputs[1];
  gboolean a_is_vector = a->shape.rank == 1, b_is_vector = b->shape.rank == 1;
  if (a->shape.rank == 0 || b->shape.rank == 0)
    return xpu_onnx_node_invalid(self, "cannot take a scalar");
  XpuNode *y =
      xpu_build_matmul(ir, a_is_vector ? xpu_build_reshape(ir, a, &XPU_SHAPE(1, a->shape.dims[0])) : a,
                       b_is_vector ? xpu_build_reshape(ir, b, &XPU_SHAPE(b->shape.dims[0], 1)) : b);
  if (!y)
    return NULL;
  XpuShape shape = y->shape;
  if (a_is_vector)
    shape.dims[shape.rank - 2] = shape.dims[shape.rank - 1];
  shape.rank -= a_is_vector + b_is_vector;
  return xpu_build_reshape(ir, y, &shape);
}

XpuNode *xpu_lower_gemm(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *a = self->inputs[0], *b = self->inputs[1], *c = self->inputs[2];
  if (a->shape.rank != 2 || b->shape.rank != 2)
    return xpu_onnx_node_invalid(self, "needs two matrices");
  XpuNode *y =
      xpu_build_matmul(ir, xpu_onnx_node_int(self, "transA", 0) ? xpu_build_swap_axes(ir, a, 0, 1) : a,
                       xpu_onnx_node_int(self, "transB", 0) ? xpu_build_swap_axes(ir, b, 0, 1) : b);
  y = xpu_build_with_number(ir, XPU_OP_MUL, y, xpu_onnx_node_float(self, "alpha", 1));
  if (!c)
    return y;
  return xpu_build_binary(ir, XPU_OP_ADD, y,
                          xpu_build_with_number(ir, XPU_OP_MUL, c, xpu_onnx_node_float(self, "beta", 1)));
}
