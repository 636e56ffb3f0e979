/* The helpers that operator.h gives to lowerings. */
#include "onnx/counted.h"

const Xpu__Pb__Attribute *xpu_onnx_node_attribute(const XpuOnnxNode *self, const char *name)
{
  for (gsize i = 0; name && i < self->node->n_attributes; i++)
    if (g_str_equal(self->node->attributes[i]->name, name))
      return self->node->attributes[i];
  return NULL;
}

gint64 xpu_onnx_node_int(const XpuOnnxNode *self, const char *name, gint64 fallback)
{
  const Xpu__Pb__Attribute *attribute = xpu_onnx_node_attribute(self, name);
  return attribute ? attribute->integer : fallback;
}

float xpu_onnx_node_float(const XpuOnnxNode *self, const char *name, float fallback)
{
  const Xpu__Pb__Attribute *attribute = xpu_onnx_node_attribute(self, name);
  return attribute ? attribute->real : fallback;
}

int xpu_onnx_node_choice(XpuOnnxNode *self, const char *name, const char *const *choices)
{
  const Xpu__Pb__Attribute *attribute = xpu_onnx_node_attribute(self, name);
  if (!attribute || !*attribute->text)
    return 0;
  for (int i = 0; choices[i]; i++)
    if (g_str_equal(attribute->text, choices[i]))
      return i;
  xpu_onnx_node_refuse(self, "%s=%s", name, attribute->text);
  return 0;
}

XpuTensor *xpu_onnx_node_new_tensor(XpuOnnxNode *self, XpuType type, const XpuShape *shape)
{
  XpuTensor *tensor = xpu_fold_new_tensor(self->ir, type, shape);
  g_ptr_array_add(self->tensors, tensor);
  return tensor;
}

gboolean xpu_onnx_node_knows(const XpuOnnxNode *self, guint input)
{
  const XpuNode *node = self->inputs[input];
  return !node || (!xpu_counted_axes(&self->counts[input]) && !node->needs_device);
}

XpuTensor *xpu_onnx_node_constant(XpuOnnxNode *self, guint input)
{
  if (!self->inputs[input])
    return NULL;
  XpuTensor *value =
      xpu_onnx_node_knows(self, input) ? xpu_fold(self->ir, self->inputs[input], self->input_values) : NULL;
  if (value)
    g_ptr_array_add(self->tensors, value);
  else
    xpu_build_fail(
        self->ir, XPU_ERROR_UNSUPPORTED,
        "needs \"%s\" to be constant, but it depends on the model's input. Export with static shapes.",
        self->node->inputs[input]);
  return value;
}

XpuTensor *xpu_onnx_node_list(XpuOnnxNode *self, const char *name, int input)
{
  const Xpu__Pb__Attribute *attribute = xpu_onnx_node_attribute(self, name);
  if (!attribute)
    return input < 0 ? NULL : xpu_onnx_node_constant(self, input);
  gboolean is_float = attribute->n_reals > 0;
  XpuTensor *list =
      xpu_onnx_node_new_tensor(self, is_float ? XPU_TYPE_FLOAT32 : XPU_TYPE_INT64,
                               &XPU_SHAPE(is_float ? attribute->n_reals : attribute->n_integers));
  if (list)
    xpu_tensor_read_raw(list, is_float ? (const void *)attribute->reals : attribute->integers);
  return list;
}

XpuInts xpu_onnx_node_ints(XpuOnnxNode *self, const char *name, int input)
{
  XpuInts ints = {0};
  const XpuTensor *list = xpu_onnx_node_list(self, name, input);
  if (!list)
    return ints;
  if (xpu_type_is_float(list->type) || list->count > (gint64)G_N_ELEMENTS(ints.at)) {
    xpu_onnx_node_invalid(self, "needs a short list of integers as its %s", name ? name : "input");
    return ints;
  }
  ints.present = TRUE;
  ints.length = (int)list->count;
  memcpy(ints.at, list->ints, list->count * sizeof(gint64));
  return ints;
}

XpuShape xpu_onnx_node_shape(XpuOnnxNode *self, int input)
{
  XpuInts dims = xpu_onnx_node_ints(self, NULL, input);
  XpuShape shape = {.rank = MIN(dims.length, XPU_MAX_RANK)};
  if (dims.length > XPU_MAX_RANK)
    xpu_onnx_node_refuse(self, "a result of more than %d dimensions", XPU_MAX_RANK);
  memcpy(shape.dims, dims.at, sizeof shape.dims);
  return shape;
}

int xpu_onnx_node_axis(XpuOnnxNode *self, gint64 axis, int rank)
{
  if (axis >= -rank && axis < rank)
    return (int)(axis < 0 ? axis + rank : axis);
  xpu_onnx_node_invalid(self, "names axis %" G_GINT64_FORMAT " of a tensor that has %d", axis, rank);
  return 0;
}

guint xpu_onnx_node_axes_mask(XpuOnnxNode *self, const XpuInts *axes, int rank)
{
  guint mask = 0;
  for (int i = 0; i < axes->length; i++) {
    guint bit = 1U << xpu_onnx_node_axis(self, axes->at[i], rank);
    if (mask & bit)
      xpu_onnx_node_invalid(self, "names an axis twice");
    mask |= bit;
  }
  return mask;
}

XpuNode *xpu_onnx_node_per_channel(XpuOnnxNode *self, XpuNode *values, const XpuNode *x)
{
  if (!values || !x)
    return NULL;
  if (x->shape.rank < 2)
    return xpu_onnx_node_invalid(self, "needs an input with a channel axis");
  if (xpu_shape_count(&values->shape) != x->shape.dims[1])
    return xpu_onnx_node_invalid(self, "has a bias, scale or statistic %s for %" G_GINT64_FORMAT " channels",
                                 xpu_shape_text(&values->shape).text, x->shape.dims[1]);
  XpuShape shape = {x->shape.rank - 1, {x->shape.dims[1], 1, 1, 1, 1, 1, 1, 1}};
  return xpu_build_reshape(self->ir, xpu_build_cast(self->ir, values, x->type), &shape);
}

void xpu_onnx_node_refuse_inputs(XpuOnnxNode *self, guint inputs)
{
  for (guint i = 0; i < XPU_MIN_INPUT_SLOTS; i++)
    if (inputs >> i & 1 && self->inputs[i])
      xpu_onnx_node_refuse(self, "the optional input \"%s\"", self->node->inputs[i]);
}

XpuNode *xpu_onnx_node_lower_on(const XpuOnnxNode *self, XpuLowering *lower, XpuNode *a, XpuNode *b,
                                XpuNode *c)
{
  XpuNode *inputs[XPU_MIN_INPUT_SLOTS] = {a, b, c};
  XpuOnnxNode inner = *self;
  inner.inputs = inputs;
  return xpu_onnx_node_failed(self) ? NULL : lower(&inner);
}
