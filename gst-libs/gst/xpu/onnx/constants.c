/* Operators whose results are known once shapes are. */
#include "onnx/operator.h"

#include <math.h>

static XpuNode *tensor_attribute(XpuOnnxNode *self, const Xpu__Pb__Attribute *attribute)
{
  if (!attribute->tensor)
    return xpu_onnx_node_invalid(self, "has a value that is not a tensor");
  g_autoptr(XpuTensor) tensor = xpu_onnx_constant(self->onnx, self->ir, attribute->tensor);
  return xpu_build_constant(self->ir, tensor);
}

static XpuNode *integers(XpuOnnxNode *self, const XpuShape *shape, const gint64 *values)
{
  XpuTensor *tensor = xpu_onnx_node_new_tensor(self, XPU_TYPE_INT64, shape);
  xpu_tensor_read_raw(tensor, values);
  return xpu_build_constant(self->ir, tensor);
}

XpuNode *xpu_lower_constant(XpuOnnxNode *self)
{
  if (self->node->n_attributes != 1)
    return xpu_onnx_node_invalid(self, "needs exactly one value");
  const Xpu__Pb__Attribute *value = self->node->attributes[0];
  if (g_str_equal(value->name, "value"))
    return tensor_attribute(self, value);
  if (g_str_equal(value->name, "value_float"))
    return xpu_build_scalar(self->ir, XPU_TYPE_FLOAT32, value->real);
  if (g_str_equal(value->name, "value_int"))
    return integers(self, &(XpuShape){0}, &value->integer);
  if (g_str_equal(value->name, "value_floats") || g_str_equal(value->name, "value_ints"))
    return xpu_build_constant(self->ir, xpu_onnx_node_list(self, value->name, -1));
  return xpu_onnx_node_refuse(self, "a %s", value->name);
}

XpuNode *xpu_lower_constant_of_shape(XpuOnnxNode *self)
{
  const Xpu__Pb__Attribute *attribute = xpu_onnx_node_attribute(self, "value");
  XpuNode *value =
      attribute ? tensor_attribute(self, attribute) : xpu_build_scalar(self->ir, XPU_TYPE_FLOAT32, 0);
  XpuShape shape = xpu_onnx_node_shape(self, 0);
  return xpu_build_broadcast(self->ir, xpu_build_reshape(self->ir, value, &(XpuShape){0}), &shape);
}

XpuNode *xpu_lower_shape(XpuOnnxNode *self)
{
  const XpuShape *shape = &self->inputs[0]->shape;
  gint64 start = xpu_onnx_node_int(self, "start", 0), end = xpu_onnx_node_int(self, "end", shape->rank);
  start = CLAMP(start < 0 ? start + shape->rank : start, 0, shape->rank);
  end = CLAMP(end < 0 ? end + shape->rank : end, start, shape->rank);
  return integers(self, &XPU_SHAPE(end - start), shape->dims + start);
}

XpuNode *xpu_lower_size(XpuOnnxNode *self)
{
  return xpu_build_scalar(self->ir, XPU_TYPE_INT64, (double)xpu_shape_count(&self->inputs[0]->shape));
}

XpuNode *xpu_lower_range(XpuOnnxNode *self)
{
  double bounds[3];
  for (int i = 0; i < 3; i++) {
    const XpuTensor *value = xpu_onnx_node_constant(self, i);
    if (!value || value->count != 1)
      return xpu_onnx_node_invalid(self, "needs three scalars");
    bounds[i] = xpu_tensor_get(value, 0);
  }
  double count = ceil((bounds[1] - bounds[0]) / bounds[2]);
  if (!(fabs(count) <= (double)XPU_MAX_ELEMENTS))
    return xpu_onnx_node_invalid(self, "has a step of 0, or too many elements");
  XpuTensor *range = xpu_onnx_node_new_tensor(self, self->inputs[0]->type, &XPU_SHAPE(MAX((gint64)count, 0)));
  for (gint64 i = 0; range && i < range->count; i++)
    xpu_tensor_set(range, i, bounds[0] + (double)i * bounds[2]);
  return xpu_build_constant(self->ir, range);
}
