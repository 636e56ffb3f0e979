/* Widens a convolution's window with weights of 0, where that lets a register tile do less:
 *
 * A tile computes 32 columns at a time, so a layer of 16 channels would waste half of its products, and half
 * of the lanes that finish its results. It computes two neighbouring pixels instead, as a layer of 32
 * channels whose window spans both of theirs.
 *
 * A pixel of a picture is half a vector, or in bytes a quarter, so a window that starts and ends on even
 * pixels loads them in pairs. With pixels abreast as well, the window would grow by more than that saves.
 *
 * An input that is not finite therefore spoils a few more results than it must. */
#include "base/numbers.h"
#include "passes/passes.h"

enum { COLUMNS = 32, ROWS_FOR_EACH_UNIT = 64, MAX_WEIGHTS = 1 << 16 };

static gboolean may_widen(const XpuPlan *plan, const XpuStep *step)
{
  const XpuNode *conv = step->anchor;
  return step->kind == XPU_STEP_GEMM && conv->kind == XPU_NODE_CONV && conv->window.groups == 1 &&
         conv->window.dilation[1] == 1 && conv->window.size[1] > conv->window.stride[1] &&
         conv->inputs[1]->kind == XPU_NODE_CONSTANT &&
         xpu_shape_count(&conv->inputs[1]->shape) <= MAX_WEIGHTS &&
         !xpu_plan_value(plan, conv)->has_wide_weights; /* which a shift may leave with no 0 */
}

static int choose_abreast(const XpuPlan *plan, const XpuNode *conv)
{
  const gint64 *dims = conv->shape.dims;
  gint64 rows = dims[0] * dims[2] * dims[3],
         least = (gint64)ROWS_FOR_EACH_UNIT * xpu_limits_units(&plan->limits);
  int abreast = COLUMNS / (int)xpu_round_up(MIN(dims[1], COLUMNS), XPU_LANES);
  while (abreast > 1 && (dims[3] % abreast || rows / abreast < least))
    abreast /= 2;
  return abreast;
}

static XpuWindow widen_window(const XpuNode *conv, int abreast)
{
  const gint64 *picture = conv->inputs[0]->shape.dims;
  XpuWindow window = conv->window;
  window.size[1] += (abreast - 1) * window.stride[1];
  window.stride[1] *= abreast;
  if (abreast == 1 && xpu_layout_padded_length(XPU_STORE_FLOAT16, picture[1]) == XPU_LANES / 2 &&
      picture[3] % 2 == 0 && window.stride[1] % 2 == 0) {
    window.size[1] = xpu_round_up(window.size[1] + ABS(window.pad[1] % 2), 2);
    window.pad[1] += ABS(window.pad[1] % 2);
  }
  return window;
}

static XpuTensor *widen_weights(const XpuNode *conv, const XpuWidened *widened)
{
  const XpuTensor *narrow = conv->inputs[1]->value;
  const XpuWindow *from = &conv->window, *to = &widened->conv.window;
  XpuTensor *wide = xpu_tensor_new(XPU_TYPE_FLOAT32, &widened->weights.shape);
  for (gint64 pixel = 0; pixel < widened->abreast; pixel++) {
    float *first =
        wide->floats + pixel * (wide->count / widened->abreast + from->stride[1]) + to->pad[1] - from->pad[1];
    for (gint64 line = 0; line < narrow->count / from->size[1]; line++)
      memcpy(first + line * to->size[1], narrow->floats + line * from->size[1],
             from->size[1] * sizeof(float));
  }
  return wide;
}

static XpuWidened *widen(const XpuNode *conv, const XpuWindow *window, int abreast)
{
  XpuWidened *widened = g_new(XpuWidened, 1);
  *widened = (XpuWidened){*conv, *conv->inputs[1], {conv->inputs[0], &widened->weights}, abreast};
  XpuNode *wide = &widened->conv, *weights = &widened->weights;
  wide->inputs = widened->inputs;
  wide->window = *window;
  wide->shape.dims[1] = abreast * xpu_round_up(conv->shape.dims[1], XPU_LANES);
  wide->shape.dims[3] /= abreast;
  weights->shape.dims[0] = wide->shape.dims[1];
  weights->shape.dims[3] = window->size[1];
  weights->value = widen_weights(conv, widened);
  return widened;
}

void xpu_pass_widen(XpuPlan *plan)
{
  if (!plan->options.fp16 || !xpu_limits_has_register_tiles(&plan->limits))
    return;
  for (guint i = 0; i < plan->steps->len; i++) {
    XpuStep *step = plan->steps->pdata[i];
    if (!may_widen(plan, step))
      continue;
    int abreast =
        xpu_plan_value(plan, step->anchor)->multiplies_bytes ? 1 : choose_abreast(plan, step->anchor);
    XpuWindow window = widen_window(step->anchor, abreast);
    if (window.size[1] > step->anchor->window.size[1])
      step->widened = widen(step->anchor, &window, abreast);
  }
}
