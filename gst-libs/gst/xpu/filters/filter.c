#include "filters/filter.h"

#include "base/error.h"
#include "base/numbers.h"
#include "decoders/modelinfo-options.h"
#include "filters/depth.h"
#include "filters/filters-glsl.h"
#include "filters/graphfile.h"
#include "filters/still.h"
#include "frames/upright.h"
#include "recipes/appearance.h"

/* The frame that goes downstream. No graph file can name it. */
static const char TARGET[] = "=target";

struct XpuFilter {
  XpuDevice *device;
  XpuFilterOptions options;
  XpuGraphFile *file;
  XpuStill background, fitted_background;
  XpuOrientation orientation;

  XpuFilterBuilder *builder;
  GstVideoRectangle size; /* that it was built for, which a crop's need not be */
  XpuInferenceSetup setup;
  gboolean rereads, has_state, has_warned;
};

void xpu_filter_options_clear(XpuFilterOptions *options)
{
  xpu_inference_options_clear(&options->model);
  g_free(options->background_file);
  g_free(options->graph_file);
}

static gboolean has_matte(XpuEffect effect)
{
  return effect != XPU_EFFECT_NONE && effect != XPU_EFFECT_DEPTH;
}

static gboolean load(XpuFilter *self, GError **error)
{
  const XpuFilterOptions *options = &self->options;
  gboolean has_model = options->model.model_file != NULL;
  if (options->graph_file && (has_model || options->effect))
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "graph-file cannot go with model-file or effect. Put the model in the graph.");
  if (options->effect && !has_model)
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "an effect needs a model that gives a matte or a depth map. Set model-file.");
  if ((options->effect == XPU_EFFECT_BACKGROUND_REPLACE) != (options->background_file != NULL))
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "effect=background-replace and background-file need each other");
  return (!has_model || (xpu_modelinfo_merge(&self->options.model, error) &&
                         xpu_picture_check(&options->model, has_matte(options->effect), error))) &&
         (!options->graph_file ||
          (self->file = xpu_graph_file_load(self->device, options->graph_file, error))) &&
         (!options->background_file ||
          xpu_still_load(&self->background, self->device, options->background_file, error));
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
  xpu_buffer_unref(self->background.memory);
  xpu_buffer_unref(self->fitted_background.memory);
  xpu_filter_options_clear(&self->options);
  xpu_device_unref(self->device);
  g_free(self);
}

gboolean xpu_filter_only_converts(const XpuFilter *self)
{
  return !self->file && !self->options.model.model_file;
}

static gboolean add_picture_background(XpuFilter *self, XpuFilterBuilder *builder, XpuSize size,
                                       GError **error)
{
  const XpuFrame *frame = &self->background.frame;
  XpuSize own = xpu_frame_upright_size(frame);
  /* The one at which it covers the frame. */
  double scale = MAX(size.width * builder->pixel_aspect / own.width, (double)size.height / own.height);
  if (builder->antialiases && scale < 1) {
    if (!xpu_still_shrink(&self->fitted_background, &self->background, scale, error))
      return FALSE;
    frame = &self->fitted_background.frame;
  }
  return xpu_recipe_set_frame(builder->recipe, "backdrop", frame, error);
}

static gboolean add_blurred_background(XpuFilterBuilder *builder, const char *matte, XpuSize size,
                                       GError **error)
{
  g_autoptr(GstStructure) weighted = gst_structure_new("shrink", "is_weighted", G_TYPE_BOOLEAN, TRUE, NULL);
  g_autoptr(GstStructure) across = gst_structure_from_string("blur, axis=<1, 0>", NULL);
  g_autoptr(GstStructure) down = gst_structure_from_string("blur, axis=<0, 1>", NULL);
  return xpu_recipe_add_scratch_frame(builder->recipe, "small", (int)xpu_div_up(size.width, 4),
                                      (int)xpu_div_up(size.height, 4), error) &&
         xpu_filter_builder_add_builtin(builder, "shrink", SHRINK_GLSL,
                                        (const char *[]){matte, "input", "small", NULL},
                                        &(XpuKernelCallOptions){weighted}, error) &&
         xpu_filter_builder_add_builtin(builder, "blur", BLUR_GLSL,
                                        (const char *[]){"small", "streaked", NULL},
                                        &(XpuKernelCallOptions){across}, error) &&
         xpu_filter_builder_add_builtin(builder, "blur", BLUR_GLSL,
                                        (const char *[]){"streaked", "backdrop", NULL},
                                        &(XpuKernelCallOptions){down}, error);
}

static gboolean add_effect(XpuFilter *self, XpuFilterBuilder *builder, GError **error)
{
  XpuSize size = xpu_frame_upright_size(xpu_recipe_frame(builder->recipe, "input"));
  XpuEffect effect = self->options.effect;
  XpuMatte matte;
  if (!xpu_matte_add(builder, &self->options.model, &self->options.matte, &matte, &self->setup, error))
    return FALSE;
  gboolean refines = matte.subject != NULL;
  g_autoptr(GstStructure) parameters =
      gst_structure_new("composite", "effect", G_TYPE_INT, effect, "pixel_aspect", G_TYPE_DOUBLE,
                        builder->pixel_aspect, "refines", G_TYPE_BOOLEAN, refines, NULL);
  /* The matte stands in for the frames that are not read. */
  const char *names[] = {"input",
                         matte.alpha,
                         refines ? matte.subject : matte.alpha,
                         refines ? matte.surroundings : matte.alpha,
                         effect == XPU_EFFECT_ALPHA ? matte.alpha : "backdrop",
                         "output",
                         NULL};
  return (effect != XPU_EFFECT_BACKGROUND_BLUR ||
          add_blurred_background(builder, matte.alpha, size, error)) &&
         (effect != XPU_EFFECT_BACKGROUND_REPLACE || add_picture_background(self, builder, size, error)) &&
         xpu_filter_builder_add_builtin(builder, "composite", COMPOSITE_GLSL, names,
                                        &(XpuKernelCallOptions){parameters}, error);
}

static gboolean add_work(XpuFilter *self, XpuFilterBuilder *builder, GError **error)
{
  if (self->file)
    return xpu_graph_file_add(self->file, builder, error);
  if (self->options.effect == XPU_EFFECT_DEPTH)
    return xpu_depth_effect_add(builder, &self->options.model, &self->setup, error);
  if (self->options.effect)
    return add_effect(self, builder, error);
  return xpu_filter_only_converts(self) ||
         xpu_picture_add_filter(builder, &self->options.model, "input", "output", &self->setup, error);
}

void xpu_filter_set_orientation(XpuFilter *self, XpuOrientation orientation)
{
  /* Converting and scaling are the same any way round. */
  self->orientation = xpu_filter_only_converts(self) ? XPU_UPRIGHT : orientation;
}

static double upright_pixel_aspect(const GstVideoInfo *info, XpuOrientation orientation)
{
  XpuSize pixel = xpu_orientation_turn_size(orientation, info->par_n, info->par_d);
  return info->par_n > 0 ? (double)pixel.width / pixel.height : 1;
}

static gboolean has_size(const GstVideoRectangle *size, const XpuFrame *frame)
{
  return size->w == frame->visible.w && size->h == frame->visible.h;
}

gboolean xpu_filter_set_input(XpuFilter *self, const XpuVideo *input, GstVideoInfo *wish, GError **error)
{
  XpuFrame frame = xpu_video_expected_frame(input, FALSE);
  const XpuFrame *before = self->builder ? xpu_recipe_frame(self->builder->recipe, "input") : NULL;
  const char *result = xpu_filter_only_converts(self) ? "input" : "output";
  frame.orientation = self->orientation;
  double pixel_aspect = upright_pixel_aspect(&input->info, self->orientation);
  /* With the same size, shape and orientation, the models and their state go on. */
  if (!before || !has_size(&self->size, &frame) || !has_size(&before->visible, &frame) ||
      before->orientation != frame.orientation || self->builder->pixel_aspect != pixel_aspect) {
    g_autoptr(XpuFilterBuilder) builder = xpu_filter_builder_new(
        self->device, xpu_antialias_resolve(self->options.model.antialias, TRUE), pixel_aspect);
    builder->provider = self->options.model.provider;
    if (!xpu_recipe_set_frame(builder->recipe, "input", &frame, error) || !add_work(self, builder, error) ||
        !xpu_recipe_set_frame(builder->recipe, TARGET, &frame, error) ||
        !xpu_recipe_add_conversion(builder->recipe, TARGET, result, error))
      return FALSE;
    xpu_filter_builder_free(self->builder);
    self->builder = g_steal_pointer(&builder);
    self->size = frame.visible;
    self->rereads = xpu_recipe_rereads(self->builder->recipe, "input");
    self->has_state = FALSE;
  }
  XpuSize upright = xpu_frame_upright_size(xpu_recipe_frame(self->builder->recipe, result));
  XpuSize size = xpu_orientation_turn_size(self->orientation, upright.width, upright.height);
  if (self->options.effect == XPU_EFFECT_ALPHA && !GST_VIDEO_INFO_HAS_ALPHA(wish)) {
    wish->finfo = gst_video_format_get_info(GST_VIDEO_FORMAT_RGBA);
    wish->colorimetry.matrix = GST_VIDEO_COLOR_MATRIX_RGB;
    wish->colorimetry.range = GST_VIDEO_COLOR_RANGE_0_255;
  }
  if (!xpu_recipe_keeps_hdr(self->builder->recipe))
    xpu_light_label_as_sdr(wish);
  wish->width = size.width;
  wish->height = size.height;
  return TRUE;
}

char *xpu_filter_take_warning(XpuFilter *self)
{
  if (self->has_warned || !self->builder || !self->builder->warnings->len)
    return NULL;
  self->has_warned = TRUE;
  return g_strdup(self->builder->warnings->str);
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
  XpuFrame source = input->frame, target = *output;
  source.orientation = target.orientation = self->orientation;
  return xpu_recipe_set_frame(recipe, "input", &source, error) &&
         xpu_recipe_set_frame(recipe, TARGET, &target, error) && xpu_recipe_write(recipe, graph, error);
}

void xpu_filter_reset(XpuFilter *self)
{
  self->has_state = FALSE;
}
