#include "filters/depth.h"

#include "filters/filters-glsl.h"

gboolean xpu_depth_effect_add(XpuFilterBuilder *builder, const XpuInferenceOptions *model,
                              XpuInferenceSetup *setup, GError **error)
{
  XpuPictureMap map;
  if (!xpu_picture_add_map(builder, model, "input", &map, setup, error) ||
      !xpu_filter_builder_add_state(builder, "range", sizeof(float[4]), error))
    return FALSE;
  const XpuPictureLayout *layout = &map.layout;
  g_autoptr(GstStructure) parameters =
      gst_structure_new("depth", "is_float", G_TYPE_BOOLEAN, map.is_float, NULL);
  xpu_filter_set_numbers(parameters, "mapping", map.frame, 4);
  xpu_filter_set_numbers(parameters, "extent", (double[]){(double)layout->width, (double)layout->height}, 2);
  xpu_filter_set_numbers(parameters, "strides",
                         (double[]){(double)layout->x_stride, (double)layout->y_stride}, 2);
  if (model->output_mean || model->output_std)
    xpu_filter_set_numbers(parameters, "fixed_range", map.range, 2);
  else if (!xpu_filter_builder_add_builtin(
               builder, "depth-range", DEPTH_RANGE_GLSL, (const char *[]){map.values, "range", NULL},
               &(XpuKernelCallOptions){parameters, .grid = {1, 1, 1}, .is_private = TRUE}, error))
    return FALSE;
  return xpu_filter_builder_add_builtin(builder, "depth", DEPTH_GLSL,
                                        (const char *[]){"input", map.values, "range", "output", NULL},
                                        &(XpuKernelCallOptions){parameters}, error);
}
