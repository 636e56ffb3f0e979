#include "selftest.h"

#include "base/error.h"
#include "ir/evaluate.h"
#include "model/trial.h"
#include "model/workspace.h"

gboolean xpu_self_test(XpuDevice *device, XpuPrecision precision, GError **error)
{
  g_autoptr(GRand) random = g_rand_new_with_seed(0);
  g_autoptr(XpuIr) ir = xpu_ir_new();
  g_autoptr(XpuTensor) input =
      xpu_tensor_new_random(XPU_TYPE_FLOAT32, &XPU_SHAPE(2, 3, 37, 45), random, -1, 1);
  XpuNode *x = xpu_build_random_conv(ir, random, xpu_build_input(ir, "x", input->type, &input->shape), 48, 1);
  x = xpu_build_binary(ir, XPU_OP_MUL, x, xpu_build_unary(ir, XPU_OP_SIGMOID, x));
  x = xpu_build_binary(
      ir, XPU_OP_ADD, x,
      xpu_build_random_conv(ir, random, xpu_build_random_conv(ir, random, x, 48, 48), 48, 1));
  x = xpu_build_pool(ir, XPU_OP_MAX, x, &(XpuWindow){{2, 2}, {2, 2}, {1, 1}}, (gint64[]){18, 22});
  x = xpu_build_swap_axes(ir, xpu_build_softmax(ir, xpu_build_random_conv(ir, random, x, 21, 1), 1U << 1), 1,
                          3);
  xpu_ir_add_output(ir, "y", x);

  g_autoptr(XpuTensor) reference = xpu_ir_evaluate(ir, x, &input);
  g_autoptr(XpuModel) model = xpu_model_new(device, ir, &(XpuModelOptions){.precision = precision}, error);
  g_autoptr(XpuWorkspace) workspace = model ? xpu_workspace_new(model, error) : NULL;
  g_autoptr(GPtrArray) outputs = workspace ? xpu_workspace_infer(workspace, &input, error) : NULL;
  if (!outputs)
    return FALSE;
  double distance = xpu_tensor_relative_error(outputs->pdata[0], reference);
  return distance < (model->fp16 ? 5e-3 : 1e-5) ||
         xpu_fail(error, XPU_ERROR_DEVICE, "%s computes wrong results in %s: the relative error is %.2g",
                  xpu_device_info(device)->name, model->fp16 ? "fp16" : "fp32", distance);
}
