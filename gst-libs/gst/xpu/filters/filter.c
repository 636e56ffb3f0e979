#include "filters/filter.h"

#include "base/error.h"
#include "base/numbers.h"
#include "decoders/modelinfo-options.h"
#include "filters/filters-glsl.h"
#include "filters/graphfile.h"
#include "filters/still.h"
#include "recipes/appearance.h"

/* The frame that goes downstream. No graph file can name it. */
static const char TARGET[] = "=target";

struct XpuFilter {
  XpuDevice *device;
  XpuFilterOptions options;
  XpuGraphFile *file;
  XpuFrame background;
  XpuBuffer *background_memory;

  XpuFilterBuilder *builder;
  XpuInferenceSetup setup;
  gboolean rereads, has_state;
};

void xpu_filter_options_clear(XpuFilterOptions *options)
{
  xpu_picture_options_clear(&options->picture);
  g_free(options->background_file);
  g_free(options->graph_file);
}

static gboolean load(XpuFilter *self, GError **error)
{
  const XpuFilterOptions *options = &self->options;
  gboolean has_model = options->picture.model.model_file != NULL;
  if (options->graph_file && (has_model || options->effect))
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "graph-file cannot go with model-file or effect. Put the model in the graph.");
  if (options->effect && !has_model)
    return xpu_fail(error, XPU_ERROR_INVALID, "an effect needs a model that gives a matte. Set model-file.");
  if ((options->effect == XPU_EFFECT_BACKGROUND_REPLACE) != (options->background_file != NULL))
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "effect=background-replace and background-file need each other");
  return (!has_model || (xpu_modelinfo_merge(&self->options.picture.model, error) &&
                         xpu_picture_check(&options->picture, error))) &&
         (!options->graph_file ||
          (self->file = xpu_graph_file_load(self->device, options->graph_file, error))) &&
         (!options->background_file || xpu_still_load(self->device, options->background_file,
                                                      &self->background, &self->background_memory, error));
}

XpuFilter *xpu_filter_new(XpuDevice *device, XpuFilterOptions *options, GError **error)
{
  XpuFilter *self = g_memdup2(&(XpuFilter){xpu_device_ref(device), *options}, sizeof *self);
  if (!load(self, error))
    g_clear_pointer(&self, xpu_filter_free);
  return self;
}

void xpu_filter_free(XpuFilter *self)
{
  if (!self)
    return;
  xpu_filter_builder_free(self->builder);
  xpu_graph_file_free(self->file);
  xpu_buffer_unref(self->background_memory);
  xpu_filter_options_clear(&self->options);
  xpu_device_unref(self->device);
  g_free(self);
}

gboolean xpu_filter_only_converts(const XpuFilter *self)
{
  return !self->file && !self->options.picture.model.model_file;
}

static gboolean add_blurred_background(XpuFilterBuilder *builder, const GstVideoInfo *info, GError **error)
{
  g_autoptr(GstStructure) across = gst_structure_from_string("blur, axis=<1, 0>", NULL);
  g_autoptr(GstStructure) down = gst_structure_from_string("blur, axis=<0, 1>", NULL);
  return xpu_recipe_add_scratch_frame(builder->recipe, "small", (int)xpu_div_up(info->width, 4),
                                      (int)xpu_div_up(info->height, 4), error) &&
         xpu_filter_builder_add_builtin(builder, "shrink", SHRINK_GLSL,
                                        (const char *[]){"matte", "input", "small", NULL}, NULL, error) &&
         xpu_filter_builder_add_builtin(builder, "blur", BLUR_GLSL,
                                        (const char *[]){"small", "streaked", NULL},
                                        &(XpuKernelCallOptions){across}, error) &&
         xpu_filter_builder_add_builtin(builder, "blur", BLUR_GLSL,
                                        (const char *[]){"streaked", "backdrop", NULL},
                                        &(XpuKernelCallOptions){down}, error);
}

static gboolean add_effect(XpuFilter *self, XpuFilterBuilder *builder, const GstVideoInfo *info,
                           GError **error)
{
  XpuEffect effect = self->options.effect;
  g_autoptr(GstStructure) parameters = gst_structure_new("composite", "effect", G_TYPE_INT, effect, NULL);
  const char *names[] = {"input", "matte", effect == XPU_EFFECT_ALPHA ? "matte" : "backdrop", "output", NULL};
  return xpu_picture_add_matte(builder, &self->options.picture, "input", "matte", &self->setup, error) &&
         (effect != XPU_EFFECT_BACKGROUND_BLUR || add_blurred_background(builder, info, error)) &&
         (effect != XPU_EFFECT_BACKGROUND_REPLACE ||
          xpu_recipe_set_frame(builder->recipe, "backdrop", &self->background, error)) &&
         xpu_filter_builder_add_builtin(builder, "composite", COMPOSITE_GLSL, names,
                                        &(XpuKernelCallOptions){parameters}, error);
}

static gboolean add_work(XpuFilter *self, XpuFilterBuilder *builder, const GstVideoInfo *info, GError **error)
{
  if (self->file)
    return xpu_graph_file_add(self->file, builder, error);
  if (self->options.effect)
    return add_effect(self, builder, info, error);
  return xpu_filter_only_converts(self) ||
         xpu_picture_add_filter(builder, &self->options.picture, "input", "output", &self->setup, error);
}

gboolean xpu_filter_set_input(XpuFilter *self, const XpuVideo *input, GstVideoInfo *wish, GError **error)
{
  XpuFrame frame = xpu_video_expected_frame(input, FALSE);
  const XpuFrame *before = self->builder ? xpu_recipe_frame(self->builder->recipe, "input") : NULL;
  const char *result = xpu_filter_only_converts(self) ? "input" : "output";
  /* With the same size, the models and their state go on. */
  if (!before || before->visible.w != frame.visible.w || before->visible.h != frame.visible.h) {
    g_autoptr(XpuFilterBuilder) builder = xpu_filter_builder_new(self->device);
    if (!xpu_recipe_set_frame(builder->recipe, "input", &frame, error) ||
        !add_work(self, builder, &input->info, error) ||
        !xpu_recipe_set_frame(builder->recipe, TARGET, &frame, error) ||
        !xpu_recipe_add_conversion(builder->recipe, TARGET, result, error))
      return FALSE;
    xpu_filter_builder_free(self->builder);
    self->builder = g_steal_pointer(&builder);
    self->rereads = xpu_recipe_rereads(self->builder->recipe, "input");
    self->has_state = FALSE;
  }
  const GstVideoRectangle *size = &xpu_recipe_frame(self->builder->recipe, result)->visible;
  if (self->options.effect == XPU_EFFECT_ALPHA && !GST_VIDEO_INFO_HAS_ALPHA(wish)) {
    wish->finfo = gst_video_format_get_info(GST_VIDEO_FORMAT_RGBA);
    wish->colorimetry.matrix = GST_VIDEO_COLOR_MATRIX_RGB;
    wish->colorimetry.range = GST_VIDEO_COLOR_RANGE_0_255;
  }
  if (!xpu_recipe_keeps_hdr(self->builder->recipe))
    xpu_light_label_as_sdr(wish);
  wish->width = size->w;
  wish->height = size->h;
  return TRUE;
}

const XpuInferenceSetup *xpu_filter_setup(const XpuFilter *self)
{
  return self->setup.model ? &self->setup : NULL;
}

gboolean xpu_filter_set_parameters(XpuFilter *self, const GstStructure *values, GError **error)
{
  return xpu_recipe_set_parameters(self->builder->recipe, values, error);
}

gboolean xpu_filter_write(XpuFilter *self, XpuFrameAccess *input, const XpuFrame *output, XpuGraph *graph,
                          GError **error)
{
  XpuRecipe *recipe = self->builder->recipe;
  const GstVideoFormatInfo *pixels = xpu_frame_pixels(&output->format);
  if (self->options.effect == XPU_EFFECT_ALPHA && !GST_VIDEO_FORMAT_INFO_HAS_ALPHA(pixels))
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "effect=alpha needs a format with alpha, and downstream asks for %s", pixels->name);
  if (graph && self->rereads && !xpu_frame_access_upload(input, graph, error))
    return FALSE;
  for (guint i = 0; graph && !self->has_state && i < self->builder->states->len; i++)
    xpu_graph_add_fill(graph, xpu_recipe_buffer(recipe, self->builder->states->pdata[i]), 0);
  self->has_state |= graph != NULL;
  return xpu_recipe_set_frame(recipe, "input", &input->frame, error) &&
         xpu_recipe_set_frame(recipe, TARGET, output, error) && xpu_recipe_write(recipe, graph, error);
}

void xpu_filter_reset(XpuFilter *self)
{
  self->has_state = FALSE;
}
