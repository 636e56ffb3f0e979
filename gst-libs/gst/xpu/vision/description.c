#include "vision/description.h"

#include "analytics/metadata.h"
#include "base/error.h"
#include "vision/labels.h"
#include "vision/ultralytics.h"

static gboolean specialise(XpuNetwork *network, const XpuInferenceOptions *options, XpuDescription *self,
                           GError **error)
{
  XpuInferenceSetup *setup = &self->setup;
  XpuPictureAxes axes;
  if (!xpu_inputs_init(&self->inputs, network, options, error))
    return FALSE;
  setup->shape = self->inputs.shapes[self->inputs.picture];
  xpu_picture_axes(&setup->shape, &axes);
  setup->width = setup->shape.dims[axes.width];
  setup->height = setup->shape.dims[axes.height];
  setup->channels = setup->shape.dims[axes.channels];
  return xpu_inputs_specialise(&self->inputs, network, error);
}

static gboolean choose_preprocessing(const XpuInferenceOptions *options, XpuType type, XpuDescription *self,
                                     GError **error)
{
  XpuInferenceSetup *setup = &self->setup;
  XpuPreprocessing *steps = &setup->preprocessing;
  *steps = self->head.preprocessing;
  for (int i = 0; i < 3 && type == XPU_TYPE_UINT8; i++) { /* such a model normalises for itself */
    steps->mean[i] = 0;
    steps->std[i] = 1;
  }
  steps->resize = options->resize != XPU_RESIZE_AUTO ? options->resize : steps->resize;
  steps->order = options->order != XPU_ORDER_AUTO ? options->order : steps->order;
  steps->pad_value = options->pad_value >= 0 ? options->pad_value : steps->pad_value;
  return xpu_preprocess_parse("mean", options->mean, FALSE, setup->channels, steps->mean, error) &&
         xpu_preprocess_parse("std", options->std, TRUE, setup->channels, steps->std, error);
}

static GArray *find_labels(const XpuNetwork *network, const XpuInferenceOptions *options, GError **error)
{
  if (options->decoder == &XPU_DECODER_NONE)
    return g_array_new(FALSE, FALSE, sizeof(GQuark));
  return options->labels_file ? xpu_labels_load(options->labels_file, error)
                              : xpu_ultralytics_labels(network, error);
}

static gboolean complete_labels(const XpuNetwork *network, const char *path, XpuDescription *self,
                                GError **error)
{
  guint n_labels = self->labels->len, n_classes = self->head.n_classes;
  if (n_classes > XPU_MAX_CLASSES)
    return xpu_network_fail(network, error, "has more than the limit of %d classes", XPU_MAX_CLASSES);
  if (n_labels && n_classes && n_labels != n_classes) {
    if (!path)
      return xpu_network_fail(network, error,
                              "names %u classes in its metadata, but gives %u. Set labels-file.", n_labels,
                              n_classes);
    g_autofree char *name = g_filename_display_name(path);
    return xpu_fail(
        error, XPU_ERROR_INVALID,
        "%s: has %u labels, but the model has %u classes. It needs one for each, and any numbers start at 0.",
        name, n_labels, n_classes);
  }
  xpu_labels_fill(self->labels, n_classes);
  if (self->head.is_foreground)
    g_array_prepend_vals(self->labels, &(GQuark){xpu_labels_background()}, 1);
  return TRUE;
}

static guint count_own_outputs(const GArray *outputs)
{
  guint count = outputs->len;
  for (guint i = 0; i < outputs->len; i++)
    count -= g_array_index(outputs, XpuNetworkOutput, i).shape_output != 0;
  return count;
}

gboolean xpu_describe_model(XpuNetwork *network, const XpuInferenceOptions *options, XpuDescription *self,
                            GError **error)
{
  XpuInferenceSetup *setup = &self->setup;
  self->head.defines = g_string_new(NULL);
  if (!specialise(network, options, self, error))
    return FALSE;
  self->labels = find_labels(network, options, error);
  if (!self->labels)
    return FALSE;
  g_autoptr(GArray) outputs = xpu_network_outputs(network);
  if (!outputs->len)
    return xpu_network_fail(network, error, "has no outputs");
  XpuModelView view = {network,
                       (const XpuNetworkOutput *)outputs->data,
                       count_own_outputs(outputs),
                       setup->width,
                       setup->height,
                       self->inputs.tells_size,
                       self->labels,
                       options->hints};
  setup->decoder = xpu_decoder_choose(options->decoder, &view, &self->head, error);
  guint n_inputs;
  if (!setup->decoder ||
      !choose_preprocessing(options, xpu_network_inputs(network, &n_inputs)[self->inputs.picture].type, self,
                            error))
    return FALSE;
  gboolean gives_masks = self->head.mask_side || setup->decoder->finds == XPU_FINDS_REGIONS;
  if ((gives_masks || !setup->decoder->glsl) && !XPU_HAS_TENSOR_META)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "decoder=%s needs the %s metadata of GStreamer 1.26",
                    setup->decoder->name, gives_masks ? "segmentation" : "tensor");
  if (setup->decoder->glsl)
    return complete_labels(network, options->labels_file, self, error);
  self->tensors = xpu_tensor_group_new(network, view.outputs, view.n_outputs, options, error);
  return self->tensors != NULL;
}

void xpu_description_clear(XpuDescription *self)
{
  if (self->head.defines)
    g_string_free(self->head.defines, TRUE);
  g_clear_pointer(&self->labels, g_array_unref);
  xpu_tensor_group_free(self->tensors);
}
