#include "filters/fit.h"

#include "runtime/loader.h"

/* The size that Robust Video Matting's authors advise for its inner network. */
static const float RATIO_PIXELS = 512;

gboolean xpu_fit_declared(const XpuNetwork *network, XpuFit *fit, GError **error)
{
  XpuPictureAxes axes;
  *fit = (XpuFit){0};
  const XpuOnnxInput *inputs = xpu_network_inputs(network, &fit->n_inputs);
  while (fit->picture < fit->n_inputs && !xpu_picture_axes(&inputs[fit->picture].shape, &axes))
    fit->picture++;
  if (fit->picture >= fit->n_inputs || fit->n_inputs > XPU_MAX_FIT_PORTS)
    return xpu_network_fail(network, error,
                            "has no input that is a picture with 1 or 3 channels, or has too many others");
  const XpuOnnxInput *input = &inputs[fit->picture];
  if ((!xpu_type_is_float(input->type) && input->type != XPU_TYPE_UINT8) || input->shape.dims[0] > 1)
    return xpu_network_fail(network, error, "input \"%s\" is %s%s, not one picture of floats or uint8",
                            input->name, xpu_type_info(input->type)->name,
                            xpu_shape_text(&input->shape).text);
  fit->width = input->shape.dims[axes.width];
  fit->height = input->shape.dims[axes.height];
  fit->channels = input->shape.dims[axes.channels];
  return TRUE;
}

static gboolean is_ratio(const XpuOnnxInput *input)
{
  return strstr(input->name, "ratio") && xpu_type_is_float(input->type) && input->shape.rank <= 1;
}

static gboolean specialise(XpuNetwork *network, const XpuFit *fit, GError **error)
{
  guint count;
  const XpuOnnxInput *inputs = xpu_network_inputs(network, &count);
  g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref);
  for (guint i = 0; i < count; i++) {
    g_ptr_array_add(values, is_ratio(&inputs[i]) ? xpu_tensor_new(inputs[i].type, &fit->shapes[i]) : NULL);
    if (values->pdata[i] && ((XpuTensor *)values->pdata[i])->count)
      xpu_tensor_set(values->pdata[i], 0, fit->ratio);
  }
  return xpu_network_specialise(network, fit->shapes, (XpuTensor **)values->pdata, error);
}

/* As "r1i" and "r1o", or "state_in" and "state_out". */
static gboolean are_named_alike(const char *input, const char *output)
{
  gsize same = 0;
  while (input[same] && input[same] == output[same])
    same++;
  return (g_str_has_prefix(input + same, "in") && g_str_has_prefix(output + same, "out") &&
          g_str_equal(input + same + 2, output + same + 3)) ||
         (input[same] == 'i' && output[same] == 'o' && g_str_equal(input + same + 1, output + same + 1));
}

/* Gives each state the shape of its output, and says whether that @changes any. */
static gboolean pair_states(const XpuNetwork *network, XpuFit *fit, gboolean *changes, GError **error)
{
  guint count;
  const XpuOnnxInput *inputs = xpu_network_inputs(network, &count);
  g_autoptr(GArray) outputs = xpu_network_outputs(network);
  int last = (int)outputs->len;
  *changes = FALSE;
  for (guint i = count; i-- > 0;) {
    fit->sources[i] = -1;
    if (i == fit->picture || is_ratio(&inputs[i]))
      continue;
    fit->sources[i] = --last;
    for (guint j = 0; j < outputs->len; j++)
      fit->sources[i] = are_named_alike(inputs[i].name, g_array_index(outputs, XpuNetworkOutput, j).name)
                            ? (int)j
                            : fit->sources[i];
    const XpuNetworkOutput *output =
        last > 0 ? &g_array_index(outputs, XpuNetworkOutput, fit->sources[i]) : NULL;
    gboolean fits = output && output->type == inputs[i].type && output->shape.rank == inputs[i].shape.rank;
    for (int axis = 0; fits && axis < output->shape.rank; axis++)
      fits = inputs[i].shape.dims[axis] < 0 || inputs[i].shape.dims[axis] == output->shape.dims[axis];
    if (!fits)
      return xpu_network_fail(
          network, error, "input \"%s\" is neither the picture, nor state that an output of its shape gives",
          inputs[i].name);
    *changes |= !xpu_shape_equal(&fit->shapes[i], &output->shape);
    fit->shapes[i] = output->shape;
  }
  return outputs->len <= XPU_MAX_FIT_PORTS || xpu_network_fail(network, error, "has too many outputs");
}

gboolean xpu_fit_resize(XpuNetwork *network, XpuFit *fit, gint64 width, gint64 height, GError **error)
{
  guint count;
  const XpuOnnxInput *inputs = xpu_network_inputs(network, &count);
  XpuPictureAxes axes;
  gboolean changes;
  for (guint i = 0; i < count; i++) {
    if (inputs[i].shape.rank < 0)
      return xpu_network_fail(network, error, "input \"%s\" has no shape. Export the model with one.",
                              inputs[i].name);
    fit->shapes[i] = inputs[i].shape;
    for (int axis = 0; axis < inputs[i].shape.rank; axis++) /* State of an open size starts as one zero. */
      fit->shapes[i].dims[axis] = inputs[i].shape.dims[axis] < 0 ? 1 : inputs[i].shape.dims[axis];
  }
  xpu_picture_axes(&inputs[fit->picture].shape, &axes);
  xpu_network_leave_open(network, fit->picture, axes.width);
  xpu_network_leave_open(network, fit->picture, axes.height);
  fit->width = fit->shapes[fit->picture].dims[axes.width] = width;
  fit->height = fit->shapes[fit->picture].dims[axes.height] = height;
  fit->ratio = MIN(RATIO_PIXELS / (float)MAX(width, height), 1);
  if (!specialise(network, fit, error) || !pair_states(network, fit, &changes, error))
    return FALSE;
  if (changes && (!specialise(network, fit, error) || !pair_states(network, fit, &changes, error)))
    return FALSE;
  return !changes || xpu_network_fail(network, error, "has state whose shape changes from frame to frame");
}

static gboolean read_layout(const XpuShape *shape, gboolean matte, XpuPictureLayout *layout)
{
  if (shape->rank < 2 || xpu_shape_product(shape, 0, MAX(shape->rank - 3, 0)) != 1)
    return FALSE;
  const gint64 *last = shape->dims + shape->rank - 1;
  gint64 a = shape->rank > 2 ? last[-2] : 1, b = last[-1], c = last[0];
  *layout = a <= 3 ? (XpuPictureLayout){c, b, a, 1, c, b * c} : (XpuPictureLayout){b, a, c, c, b * c, 1};
  return (layout->channels == 1 || layout->channels == (matte ? 2 : 3)) &&
         MIN(layout->width, layout->height) > 1 && MAX(layout->width, layout->height) <= G_MAXINT16;
}

gboolean xpu_fit_find_picture(const XpuNetwork *network, const XpuFit *fit, gboolean matte, guint *output,
                              XpuPictureLayout *layout, GError **error)
{
  g_autoptr(GArray) outputs = xpu_network_outputs(network);
  g_autoptr(GString) seen = g_string_new(NULL);
  for (*output = 0; *output < outputs->len; ++*output) {
    const XpuNetworkOutput *candidate = &g_array_index(outputs, XpuNetworkOutput, *output);
    gboolean is_state = FALSE;
    for (guint i = 0; i < fit->n_inputs; i++)
      is_state |= fit->sources[i] == (int)*output;
    if (!is_state && !candidate->shape_output && read_layout(&candidate->shape, matte, layout))
      return TRUE;
    g_string_append_printf(seen, "%s\"%s\" %s", *output ? ", " : "", candidate->name,
                           xpu_shape_text(&candidate->shape).text);
  }
  return xpu_network_fail(
      network, error, "gives no %s. Its outputs are %s.",
      matte ? "matte, which is a picture of 1 or 2 channels" : "picture of 1 or 3 channels", seen->str);
}

typedef struct {
  XpuNetwork *network;
  XpuDevice *device;
  XpuPrecision precision;
} Load;

static XpuModel *load(gpointer data, GError **error)
{
  const Load *order = data;
  return xpu_network_compile(order->network, order->device, order->precision, error);
}

XpuModel *xpu_fit_compile(XpuNetwork *network, const XpuFit *fit, const XpuPreprocessing *steps,
                          XpuDevice *device, XpuPrecision precision, GError **error)
{
  g_autoptr(GArray) shapes =
      g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(XpuShape)), fit->shapes, fit->n_inputs);
  gboolean is_bounded = xpu_preprocess_fits_half(steps);
  if (is_bounded)
    xpu_network_bound_input(network, fit->picture);
  /* A model with the ratio folded in is not the one that applications get for these shapes. */
  g_array_append_vals(shapes, &XPU_SHAPE(fit->width, fit->height, is_bounded), 1);
  XpuSharedModel *shared = xpu_loader_get(device, network, shapes, precision);
  XpuModel *model = xpu_shared_model_acquire(shared, 1, load, &(Load){network, device, precision}, error);
  if (!model)
    xpu_shared_model_unref(shared);
  return model;
}
