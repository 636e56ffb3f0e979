/**
 * SECTION:element-xpufilter
 *
 * Makes new frames on the GPU: with an image-to-image model, a background effect, or a graph of kernels and
 * models. It also converts and scales.
 *
 * |[
 * gst-launch-1.0 v4l2src ! xpufilter model-file=selfie.onnx effect=background-blur ! waylandsink
 * ]|
 */
#include "gstxpuelements.h"
#include "gstxpuenums.h"
#include "gstxpuerror.h"
#include "gstxpumodel.h"
#include "gstxputransform.h"

#include "filters/filter.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_FILTER)

G_DECLARE_FINAL_TYPE(GstXpuFilter, gst_xpu_filter, GST, XPU_FILTER, GstXpuTransform)

struct _GstXpuFilter {
  GstXpuTransform parent;

  /* The properties, under the object lock: */
  XpuFilterOptions options;
  float strength;
  GstStructure *params;

  XpuFilter *filter;
  gboolean has_effect;
  GstStructure *accepted; /* all the params that were, so that new caps do not undo them */
  GValue last_params;     /* the property when it was last accepted */
  int has_changed;        /* atomic: params or strength */
};

G_DEFINE_TYPE(GstXpuFilter, gst_xpu_filter, GST_TYPE_XPU_TRANSFORM)
GST_ELEMENT_REGISTER_DEFINE(xpufilter, "xpufilter", GST_RANK_NONE, gst_xpu_filter_get_type());

static XpuFilterOptions copy_options(GstXpuFilter *self)
{
  GST_XPU_OBJECT_LOCKED(self);
  const XpuFilterOptions *own = &self->options;
  return (XpuFilterOptions){.model = xpu_inference_options_copy(&own->model),
                            .effect = own->effect,
                            .matte = own->matte,
                            .background_file = g_strdup(own->background_file),
                            .graph_file = g_strdup(own->graph_file)};
}

static gboolean start(GstXpuElement *element, GError **error)
{
  GstXpuFilter *self = GST_XPU_FILTER(element);
  if (!gst_xpu_element_open(element, error))
    return FALSE;
  XpuFilterOptions options = copy_options(self);
  options.model.provider = gst_xpu_element_provider(self);
  self->has_effect = options.effect != XPU_EFFECT_NONE;
  self->filter = xpu_filter_new(gst_xpu_element_device(self), &options, error);
  return self->filter != NULL;
}

static void stop(GstXpuElement *element)
{
  GST_XPU_ELEMENT_CLASS(gst_xpu_filter_parent_class)->stop(element);
  g_clear_pointer(&GST_XPU_FILTER(element)->filter, xpu_filter_free);
  gst_clear_structure(&GST_XPU_FILTER(element)->accepted);
  g_value_unset(&GST_XPU_FILTER(element)->last_params);
}

static gboolean apply_parameters(GstXpuFilter *self, GError **error)
{
  g_auto(GValue) params = G_VALUE_INIT;
  GST_OBJECT_LOCK(self);
  g_value_set_boxed(g_value_init(&params, GST_TYPE_STRUCTURE), self->params);
  float strength = self->strength;
  GST_OBJECT_UNLOCK(self);
  g_autoptr(GstStructure) values = self->has_effect
                                       ? gst_structure_new("effect", "strength", G_TYPE_FLOAT, strength, NULL)
                                       : g_value_dup_boxed(&params);
  if (!xpu_filter_set_parameters(self->filter, values, error)) {
    if (self->accepted) /* or else the next start would fail */
      gst_xpu_property_revert(self, "params", &params, &self->last_params);
    g_prefix_error(error, "params: ");
    return FALSE;
  }
  g_value_unset(&self->last_params);
  g_value_copy(&params, g_value_init(&self->last_params, GST_TYPE_STRUCTURE));
  self->accepted = self->accepted ? self->accepted : gst_structure_new_empty("params");
  for (int i = 0; values && i < gst_structure_n_fields(values); i++) {
    const char *name = gst_structure_nth_field_name(values, i);
    gst_structure_set_value(self->accepted, name, gst_structure_get_value(values, name));
  }
  return TRUE;
}

static gboolean set_input(GstXpuTransform *base, const XpuVideo *input, XpuOrientation orientation,
                          GstVideoInfo *wish, GError **error)
{
  GstXpuFilter *self = GST_XPU_FILTER(base);
  if (!self->accepted)
    g_atomic_int_set(&self->has_changed, FALSE);
  xpu_filter_set_orientation(self->filter, orientation);
  if (!xpu_filter_set_input(self->filter, input, wish, error) ||
      !(self->accepted ? xpu_filter_set_parameters(self->filter, self->accepted, error)
                       : apply_parameters(self, error)))
    return FALSE;
  g_autofree char *warning = xpu_filter_take_warning(self->filter);
  if (warning)
    gst_xpu_post_warning(self, "%s", warning);
  if (xpu_filter_setup(self->filter))
    gst_xpu_model_post_setup(self, xpu_filter_setup(self->filter));
  return TRUE;
}

static gboolean leaves_alone(GstXpuTransform *base, GstBuffer *frame)
{
  return xpu_filter_only_converts(GST_XPU_FILTER(base)->filter);
}

static gboolean write_task(GstXpuTransform *base, const GstXpuTask *task, GError **error)
{
  GstXpuFilter *self = GST_XPU_FILTER(base);
  g_autoptr(GError) fault = NULL;
  if (g_atomic_int_compare_and_exchange(&self->has_changed, TRUE, FALSE) && !apply_parameters(self, &fault))
    GST_ELEMENT_WARNING(self, LIBRARY, SETTINGS, ("%s. The values from before stay in use.", fault->message),
                        (NULL));
  return xpu_filter_write(self->filter, task->input, task->output, task->graph, error);
}

static void reset(GstXpuTransform *base)
{
  xpu_filter_reset(GST_XPU_FILTER(base)->filter);
}

static void notify(GObject *object, GParamSpec *spec)
{
  if (g_str_equal(spec->name, "params") || g_str_equal(spec->name, "strength"))
    g_atomic_int_set(&GST_XPU_FILTER(object)->has_changed, TRUE);
}

static void gst_xpu_filter_class_init(GstXpuFilterClass *klass)
{
  const GstXpuProperty properties[] = {
      {offsetof(GstXpuFilter, options.model.output_mean),
       g_param_spec_string("output-mean", "Output mean",
                           "An output pixel is value * output-std + output-mean (unset follows the model)",
                           NULL, GST_XPU_READY)},
      {offsetof(GstXpuFilter, options.model.output_std),
       g_param_spec_string("output-std", "Output standard deviation",
                           "What the output is multiplied by, before output-mean is added", NULL,
                           GST_XPU_READY)},
      {offsetof(GstXpuFilter, options.effect),
       g_param_spec_enum("effect", "Effect", "What to do with the model's matte or depth map",
                         gst_xpu_effect_get_type(), XPU_EFFECT_NONE, GST_XPU_READY)},
      {offsetof(GstXpuFilter, strength),
       g_param_spec_float("strength", "Strength", "How strong the effect is", 0, 1, 1, GST_XPU_PLAYING)},
      {offsetof(GstXpuFilter, options.matte.smooths),
       g_param_spec_boolean("smooth-matte", "Smooth the matte",
                            "Average the matte over time where the picture is still", TRUE, GST_XPU_READY)},
      {offsetof(GstXpuFilter, options.matte.refines),
       g_param_spec_boolean("refine-matte", "Refine the matte",
                            "Move the matte's edge to the subject's, by the frame's colours", TRUE,
                            GST_XPU_READY)},
      {offsetof(GstXpuFilter, options.background_file),
       g_param_spec_string("background-file", "Background file", "The picture for effect=background-replace",
                           NULL, GST_XPU_READY)},
      {offsetof(GstXpuFilter, options.graph_file),
       g_param_spec_string("graph-file", "Graph file", "A file that chains kernels and models", NULL,
                           GST_XPU_READY)},
      {offsetof(GstXpuFilter, params),
       g_param_spec_boxed("params", "Parameters",
                          "Values for the parameters of the graph's kernels, as in \"p,sigma=1.5\"",
                          GST_TYPE_STRUCTURE, GST_XPU_PLAYING)},
      {0},
  };
  GstXpuTransformClass *transform = GST_XPU_TRANSFORM_CLASS(klass);
  G_OBJECT_CLASS(klass)->notify = notify;
  gst_xpu_model_class_add_properties(klass, offsetof(GstXpuFilter, options.model), GST_XPU_READY);
  gst_xpu_properties_install(klass, 0, properties);
  gst_xpu_element_class_add_pads(klass);
  gst_element_class_set_static_metadata(
      GST_ELEMENT_CLASS(klass), "Neural network and kernel filter", "Filter/Effect/Converter/Scaler/Video",
      "Changes, converts and scales frames on a GPU, with ONNX models and GLSL kernels",
      "The gst-xpu project");
  GST_XPU_ELEMENT_CLASS(klass)->start = start;
  GST_XPU_ELEMENT_CLASS(klass)->stop = stop;
  GST_XPU_ASYNC_CLASS(klass)->gives_results = TRUE;
  transform->scales = TRUE;
  transform->set_input = set_input;
  transform->leaves_alone = leaves_alone;
  transform->write = write_task;
  transform->reset = reset;
}

static void gst_xpu_filter_init(GstXpuFilter *self)
{
}
