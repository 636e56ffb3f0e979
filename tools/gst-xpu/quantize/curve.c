#include "curve.h"

#include "ir/evaluate.h"

#include <math.h>

gboolean node_is_number(const XpuIr *ir, XpuNode *node, double *number)
{
  while (node->kind == XPU_NODE_VIEW || node->kind == XPU_NODE_RESHAPE)
    node = node->inputs[0];
  g_autoptr(XpuTensor) value =
      node->is_constant && xpu_shape_count(&node->shape) == 1 ? xpu_ir_evaluate(ir, node, NULL) : NULL;
  *number = value ? xpu_tensor_get(value, 0) : NAN;
  return value != NULL;
}

double curve_apply(const XpuIr *ir, const XpuNode *source, XpuNode *result, double x)
{
  double operands[3] = {0};
  if (result == source)
    return x;
  if (node_is_number(ir, result, operands) || result->kind != XPU_NODE_MAP)
    return operands[0];
  for (guint i = 0; i < result->n_inputs; i++)
    operands[i] = curve_apply(ir, source, result->inputs[i], x);
  switch (result->op) {
  case XPU_OP_CAST: return operands[0];
  case XPU_OP_SELECT: return operands[0] != 0 ? operands[1] : operands[2];
  default: return xpu_op_apply_float(result->op, operands[0], operands[1]);
  }
}
