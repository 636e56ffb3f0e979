/* Convolutions and products into which ONNX Runtime's optimiser has put their neighbours. */
#include "onnx/operator.h"

/* The activations that it fuses, with their attributes in the order of "activation_params". */
static const struct {
  const char *name, *attributes[2];
} ACTIVATIONS[] = {
    {"Clip", {"min", "max"}},
    {"Elu", {"alpha"}},
    {"HardSigmoid", {"alpha", "beta"}},
    {"HardSwish"},
    {"LeakyRelu", {"alpha"}},
    {"Relu"},
    {"Selu", {"alpha", "gamma"}},
    {"Sigmoid"},
    {"Softplus"},
    {"Softsign"},
    {"Tanh"},
    {"ThresholdedRelu", {"alpha"}},
};

static XpuNode *apply_activation(XpuOnnxNode *self, guint activation, XpuNode *x)
{
  const Xpu__Pb__Attribute *listed = xpu_onnx_node_attribute(self, "activation_params");
  const XpuOperator *row = xpu_operator_find(ACTIVATIONS[activation].name);
  Xpu__Pb__Attribute values[2], *attributes[2];
  Xpu__Pb__Node node = XPU__PB__NODE__INIT;
  node.attributes = attributes;
  for (gsize i = 0; i < 2 && ACTIVATIONS[activation].attributes[i]; i++) {
    g_autofree char *name = g_strconcat("activation_", ACTIVATIONS[activation].attributes[i], NULL);
    gboolean is_listed = listed && i < listed->n_reals;
    values[i] =
        (Xpu__Pb__Attribute){.name = (char *)ACTIVATIONS[activation].attributes[i],
                             .real = is_listed ? listed->reals[i] : xpu_onnx_node_float(self, name, 0)};
    if (is_listed || xpu_onnx_node_attribute(self, name))
      attributes[node.n_attributes++] = &values[i];
  }
  XpuOnnxNode inner = *self;
  inner.node = &node;
  inner.op = row->op;
  return xpu_onnx_node_lower_on(&inner, row->lower, x, NULL, NULL);
}

static XpuNode *activate(XpuOnnxNode *self, XpuNode *x)
{
  const Xpu__Pb__Attribute *given = xpu_onnx_node_attribute(self, "activation");
  for (guint i = 0; given && i < G_N_ELEMENTS(ACTIVATIONS); i++)
    if (g_str_equal(given->text, ACTIVATIONS[i].name))
      return apply_activation(self, i, x);
  return given ? xpu_onnx_node_refuse(self, "activation=%s", given->text) : x;
}

XpuNode *xpu_lower_fused_conv(XpuOnnxNode *self)
{
  XpuNode *y = xpu_lower_conv(self);
  return activate(self, self->inputs[3] ? xpu_build_binary(self->ir, XPU_OP_ADD, y, self->inputs[3]) : y);
}

XpuNode *xpu_lower_fused_gemm(XpuOnnxNode *self)
{
  return activate(self, xpu_lower_gemm(self));
}

static XpuNode *transposed(XpuOnnxNode *self, XpuNode *x, const char *batch_attribute, const char *attribute)
{
  int rank = x->shape.rank;
  for (int i = 0; i < rank - 2 && xpu_onnx_node_int(self, batch_attribute, 0); i++)
    x = xpu_build_swap_axes(self->ir, x, i, i + 1);
  return rank >= 2 && xpu_onnx_node_int(self, attribute, 0)
             ? xpu_build_swap_axes(self->ir, x, rank - 2, rank - 1)
             : x;
}

XpuNode *xpu_lower_fused_matmul(XpuOnnxNode *self)
{
  XpuNode *y = xpu_onnx_node_lower_on(self, xpu_lower_matmul,
                                      transposed(self, self->inputs[0], "transBatchA", "transA"),
                                      transposed(self, self->inputs[1], "transBatchB", "transB"), NULL);
  return xpu_build_with_number(self->ir, XPU_OP_MUL, y, xpu_onnx_node_float(self, "alpha", 1));
}
