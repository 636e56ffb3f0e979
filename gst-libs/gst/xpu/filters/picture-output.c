#include "filters/picture-output.h"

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

gboolean xpu_picture_output_find(const XpuNetwork *network, const XpuInputs *inputs, gboolean matte,
                                 guint *output, XpuPictureLayout *layout, GError **error)
{
  g_autoptr(GArray) outputs = xpu_network_outputs(network);
  g_autoptr(GString) seen = g_string_new(NULL);
  for (*output = 0; *output < outputs->len; ++*output) {
    const XpuNetworkOutput *candidate = &g_array_index(outputs, XpuNetworkOutput, *output);
    gboolean is_state = xpu_inputs_has_state_output(inputs, *output);
    if (!is_state && !candidate->shape_output && read_layout(&candidate->shape, matte, layout))
      return TRUE;
    g_string_append_printf(seen, "%s\"%s\" %s", *output ? ", " : "", candidate->name,
                           xpu_shape_text(&candidate->shape).text);
  }
  return xpu_network_fail(
      network, error, "gives no %s. Its outputs are %s.",
      matte ? "matte, which is a picture of 1 or 2 channels" : "picture of 1 or 3 channels", seen->str);
}
