#include "model/trial.h"

#include <math.h>

XpuTensor *xpu_tensor_new_random(XpuType type, const XpuShape *shape, GRand *random, double low, double high)
{
  XpuTensor *tensor = xpu_tensor_new(type, shape);
  for (gint64 i = 0; i < tensor->count; i++)
    xpu_tensor_set(tensor, i, g_rand_double_range(random, low, high));
  return tensor;
}

double xpu_tensor_relative_error(const XpuTensor *tensor, const XpuTensor *reference)
{
  double distance = 0, size = 0;
  for (gint64 i = 0; i < reference->count; i++) {
    double got = xpu_tensor_get(tensor, i), wanted = xpu_tensor_get(reference, i);
    if (got != wanted && !(isnan(got) && isnan(wanted)))
      distance += (got - wanted) * (got - wanted);
    size += isfinite(wanted) ? wanted * wanted : 0;
  }
  return sqrt(distance / MAX(size, 1e-30));
}

double xpu_tensor_difference(const XpuTensor *wanted, const XpuTensor *got)
{
  double worst = 0, largest = 1e-6;
  for (gint64 i = 0; i < wanted->count; i++) {
    double a = xpu_tensor_get(wanted, i), b = xpu_tensor_get(got, i);
    if (isfinite(a) && isfinite(b) && xpu_type_is_float(wanted->type)) {
      worst = MAX(worst, fabs(a - b));
      largest = MAX(largest, fabs(a));
    } else if (a != b && !(isnan(a) && isnan(b))) {
      return INFINITY;
    }
  }
  return worst / largest;
}

static XpuNode *random_constant(XpuIr *ir, GRand *random, const XpuShape *shape, double bound)
{
  g_autoptr(XpuTensor) tensor = xpu_tensor_new_random(XPU_TYPE_FLOAT32, shape, random, -bound, bound);
  return xpu_build_constant(ir, tensor);
}

XpuNode *xpu_build_random_conv(XpuIr *ir, GRand *random, XpuNode *x, gint64 channels, gint64 groups)
{
  gint64 depth = x->shape.dims[1] / groups;
  XpuWindow window = {.stride = {1, 1}, .dilation = {1, 1}, .pad = {1, 1}, .groups = groups};
  XpuNode *weights =
      random_constant(ir, random, &XPU_SHAPE(channels, depth, 3, 3), 0.6 / sqrt((double)depth));
  return xpu_build_conv(ir, x, weights, &window, x->shape.dims + 2);
}
