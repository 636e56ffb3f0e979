#include "filters/matte.h"

#include "filters/filters-glsl.h"
#include "frames/upright.h"

/* In the matte's pixels: about how far a model's edge may lie from the subject's. */
static const double DEPTH_SIGMA = 2.6;
/* As in kernels/blur.glsl. */
static const double SIDE_PER_SIGMA = 50;

static gboolean add_blur(XpuFilterBuilder *builder, const char *from, const char *to, XpuSize size,
                         double axis, GError **error)
{
  g_autoptr(GstStructure) parameters = gst_structure_new(
      "blur", "strength", G_TYPE_DOUBLE, DEPTH_SIGMA * SIDE_PER_SIGMA / MAX(size.width, size.height), NULL);
  xpu_filter_set_numbers(parameters, "axis", (double[]){1 - axis, axis}, 2);
  return xpu_filter_builder_add_builtin(builder, "blur", BLUR_GLSL, (const char *[]){from, to, NULL},
                                        &(XpuKernelCallOptions){parameters, .is_private = TRUE}, error);
}

/* What the kernels compare a matte with: see kernels/matte-snap.glsl. */
static gboolean add_references(XpuFilterBuilder *builder, const char *alpha, XpuSize size, GError **error)
{
  return xpu_filter_builder_add_builtin(builder, "shrink", SHRINK_GLSL,
                                        (const char *[]){alpha, "input", "guide", NULL}, NULL, error) &&
         add_blur(builder, alpha, "smeared", size, 0, error) &&
         add_blur(builder, "smeared", "depth", size, 1, error);
}

static gboolean add_snapping(XpuFilterBuilder *builder, XpuMatte *matte, GError **error)
{
  const char *names[] = {matte->alpha, "guide", "depth", "snapped", NULL};
  matte->alpha = "snapped";
  return xpu_filter_builder_add_builtin(builder, "matte-snap", MATTE_SNAP_GLSL, names, NULL, error);
}

static gboolean add_smoothing(XpuFilterBuilder *builder, XpuSize size, XpuMatte *matte, GError **error)
{
  const char *names[] = {matte->alpha, "guide", "depth", "past", "average", NULL};
  matte->alpha = "steady";
  return xpu_filter_builder_add_state(builder, "past",
                                      (gint64)size.width * size.height * (gint64)sizeof(float[4]), error) &&
         xpu_filter_builder_add_builtin(builder, "matte-steady", MATTE_STEADY_GLSL, names, NULL, error) &&
         xpu_filter_builder_add_builtin(builder, "matte-keep", MATTE_KEEP_GLSL,
                                        (const char *[]){"average", "steady", "past", NULL}, NULL, error);
}

static gboolean add_colours(XpuFilterBuilder *builder, const char *alpha, const char *to, gboolean is_subject,
                            GError **error)
{
  g_autoptr(GstStructure) parameters =
      gst_structure_new("colours", "is_subject", G_TYPE_BOOLEAN, is_subject, NULL);
  return xpu_filter_builder_add_builtin(builder, "matte-colours", MATTE_COLOURS_GLSL,
                                        (const char *[]){alpha, "guide", "depth", to, NULL},
                                        &(XpuKernelCallOptions){parameters, .is_private = TRUE}, error);
}

gboolean xpu_matte_add(XpuFilterBuilder *builder, const XpuInferenceOptions *model,
                       const XpuMatteOptions *options, XpuMatte *matte, XpuInferenceSetup *setup,
                       GError **error)
{
  *matte = (XpuMatte){.alpha = "matte"};
  if (!xpu_picture_add_matte(builder, model, "input", matte->alpha, setup, error))
    return FALSE;
  XpuSize size = xpu_frame_upright_size(xpu_recipe_frame(builder->recipe, matte->alpha)),
          full = xpu_frame_upright_size(xpu_recipe_frame(builder->recipe, "input"));
  /* A model with state steadies its own matte, and one that saw every pixel has drawn its edge by them. */
  gboolean smooths = options->smooths && !builder->states->len;
  gboolean refines = options->refines && (size.width < full.width || size.height < full.height);
  if (!smooths && !refines)
    return TRUE;
  if (!add_references(builder, matte->alpha, size, error) ||
      (refines && !add_snapping(builder, matte, error)) ||
      (smooths && !add_smoothing(builder, size, matte, error)))
    return FALSE;
  if (!refines)
    return TRUE;
  matte->subject = "subject";
  matte->surroundings = "surroundings";
  return add_colours(builder, matte->alpha, matte->subject, TRUE, error) &&
         add_colours(builder, matte->alpha, matte->surroundings, FALSE, error);
}
