#include "decoders/description.h"

#include "analytics/metadata.h"
#include "base/error.h"
#include "base/log.h"
#include "base/orientation.h"
#include "decoders/alphabet.h"
#include "decoders/decoding.h"
#include "decoders/labels.h"
#include "decoders/ultralytics.h"
#include "model/input-size.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_DECODER)

/* NULL leaves it to the outputs. An alphabet shows a reader of text before its size is known. */
static const XpuDecoder *wanted_decoder(const XpuNetwork *network, const XpuInferenceOptions *options)
{
  if (options->decoder_file && *options->decoder_file)
    return &XPU_DECODER_FILE;
  return !options->decoder && xpu_alphabet_is_in_metadata(network) ? &XPU_DECODER_TEXT : options->decoder;
}

/* Ultralytics' exports that leave the size open tell the one that they were trained for. */
static gboolean choose_size(XpuInputs *inputs, const XpuNetwork *network, const XpuDecoder *decoder,
                            XpuSize given, GError **error)
{
  gint64 trained[2];
  g_autofree char *trained_size = NULL;
  if (given.width) {
    inputs->width = given.width;
    inputs->height = given.height;
    return TRUE;
  }
  if (MAX(inputs->width, inputs->height) < 0 && xpu_network_metadata_pair(network, "imgsz", trained))
    trained_size = g_strdup_printf("%dx%d", (int)trained[1], (int)trained[0]);
  else if (MIN(inputs->width, inputs->height) < 0 && decoder && decoder->usual_size.width)
    trained_size =
        g_strdup_printf("%dx%d", inputs->width < 0 ? decoder->usual_size.width : (int)inputs->width,
                        inputs->height < 0 ? decoder->usual_size.height : (int)inputs->height);
  return xpu_inputs_set_size(inputs, network, trained_size, error);
}

static gboolean specialise(XpuNetwork *network, const XpuInferenceOptions *options, XpuSize size,
                           XpuDescription *self, GError **error)
{
  XpuInputs *inputs = &self->inputs;
  if (!xpu_inputs_init(inputs, network, error) ||
      !choose_size(inputs, network, wanted_decoder(network, options), size, error) ||
      !xpu_inputs_assign(inputs, network, &options->modelinfo, error))
    return FALSE;
  gboolean is_specialised = xpu_inputs_specialise(inputs, network, error);
  if (is_specialised || !inputs->n_states) /* Otherwise it is not known that a frame can feed the model. */
    self->setup = (XpuInferenceSetup){.shape = inputs->items[inputs->picture].shape,
                                      .width = inputs->width,
                                      .height = inputs->height,
                                      .channels = inputs->channels};
  return is_specialised;
}

static gboolean aligns_faces(const XpuInferenceOptions *options)
{
  return options->looks_into_objects && options->cascade.fit == XPU_ROI_FACE;
}

static gboolean choose_preprocessing(const XpuNetwork *network, const XpuInferenceOptions *options,
                                     XpuDescription *self, GError **error)
{
  XpuInferenceSetup *setup = &self->setup;
  XpuPreprocessing *steps = &setup->preprocessing;
  *steps = self->head.preprocessing;
  steps->resize = options->resize != XPU_RESIZE_AUTO ? options->resize : steps->resize;
  steps->order = options->order != XPU_ORDER_AUTO ? options->order : steps->order;
  /* Only OpenCV gives BGR, and its resize does not filter. Nor does the warp that aligns a face. */
  steps->antialiases =
      !aligns_faces(options) &&
      xpu_antialias_resolve(options->antialias, steps->antialiases && steps->order != XPU_ORDER_BGR);
  steps->pad_value = options->pad_value >= 0 ? options->pad_value : steps->pad_value;
  if (!xpu_normalisation_choose(network, options, xpu_normalisation_is_firm(setup->decoder, network), steps,
                                &setup->basis, error))
    return FALSE;
  return TRUE;
}

/* One warning for all that was assumed. */
static void word_warning(const XpuNetwork *network, XpuDescription *self)
{
  XpuInferenceSetup *setup = &self->setup;
  g_autofree char *of_input = xpu_normalisation_warning(xpu_network_path(network), &setup->preprocessing,
                                                        setup->channels, setup->basis);
  setup->warning = self->warning =
      self->head.assumption ? g_strjoin(" ", self->head.model, self->head.assumption, of_input, NULL)
                            : g_steal_pointer(&of_input);
}

static GArray *find_labels(const XpuNetwork *network, const XpuInferenceOptions *options, char **doubt,
                           GError **error)
{
  const XpuDecoder *decoder = wanted_decoder(network, options);
  if (decoder == &XPU_DECODER_TEXT)
    return xpu_alphabet_load(network, options->labels_file, error);
  if (decoder && !decoder->results->has_labels)
    return g_array_new(FALSE, FALSE, sizeof(GQuark));
  return options->labels_file ? xpu_labels_load(options->labels_file, doubt, error)
                              : xpu_ultralytics_labels(network, error);
}

static gboolean complete_labels(const XpuNetwork *network, const char *path, const char *doubt,
                                XpuDescription *self, GError **error)
{
  guint n_labels = self->labels->len, n_classes = self->head.n_classes;
  if (n_classes > XPU_MAX_CLASSES)
    return xpu_network_fail(network, error, "has more than the limit of %d classes", XPU_MAX_CLASSES);
  if (doubt && n_labels != n_classes) /* Only the count can show that such a line is a label after all. */
    return xpu_fail(error, XPU_ERROR_INVALID, "%s", doubt);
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
  if (!n_labels && self->head.label)
    g_array_append_vals(self->labels, &(GQuark){g_quark_from_static_string(self->head.label)}, 1);
  xpu_labels_fill(self->labels, n_classes);
  if (self->head.is_foreground)
    g_array_prepend_vals(self->labels, &(GQuark){xpu_labels_background()}, 1);
  return TRUE;
}

static gboolean complete_alphabet(const XpuNetwork *network, const char *path, XpuDescription *self,
                                  GError **error)
{
  guint n_classes = self->head.n_classes;
  if (xpu_alphabet_fits(self->labels, n_classes)) {
    xpu_alphabet_complete(self->labels, n_classes);
    return TRUE;
  }
  g_autofree char *name = g_filename_display_name(path ? path : xpu_network_path(network));
  return xpu_fail(
      error, XPU_ERROR_INVALID,
      "%s: has an alphabet of %u symbols, but the model scores %u at each step. It needs %u when the "
      "blank is the model's first, or all %u with a line " XPU_BLANK " in the blank's place.",
      name, self->labels->len, n_classes, n_classes - 1, n_classes);
}

static guint count_results(const XpuNetwork *network, const XpuInputs *inputs)
{
  guint count = xpu_network_count_own_outputs(network);
  while (count > 1 && xpu_inputs_has_state_output(inputs, count - 1))
    count--;
  return count;
}

static void log_choice(const XpuNetwork *network, const XpuInferenceOptions *options,
                       const XpuDescription *self)
{
  const XpuHead *head = &self->head;
  const XpuPreprocessing *steps = &self->setup.preprocessing;
  GST_INFO("%s has decoder=%s, %s: %" G_GINT64_FORMAT " candidates, %u classes, %u keypoints, %s, %s",
           xpu_network_path(network), self->setup.decoder->name,
           options->decoder ? "as set" : "by its outputs", head->n_candidates, head->n_classes,
           head->n_keypoints, head->mask_side ? "masks" : "no masks",
           head->suppresses ? "suppression" : "no suppression");
  GST_INFO("its input is %s, with resize-mode=%s antialias=%s channel-order=%s pad-value=%d mean=%g,%g,%g "
           "std=%g,%g,%g; .modelinfo: %s",
           xpu_shape_text(&self->setup.shape).text, xpu_resize_name(steps->resize),
           xpu_antialias_name(steps->antialiases), xpu_channel_order_name(steps->order), steps->pad_value,
           steps->mean[0], steps->mean[1], steps->mean[2], steps->std[0], steps->std[1], steps->std[2],
           options->modelinfo.path ? options->modelinfo.path : "none");
  GST_DEBUG("its head is read with:\n%s", head->defines->str);
}

/* Once the network is specialised. */
static gboolean describe(XpuNetwork *network, const XpuInferenceOptions *options, XpuDescription *self,
                         GError **error)
{
  g_autofree char *doubt = NULL;
  XpuInferenceSetup *setup = &self->setup;
  self->head.defines = g_string_new(NULL);
  self->labels = find_labels(network, options, &doubt, error);
  if (!self->labels)
    return FALSE;
  g_autoptr(GArray) outputs = xpu_network_outputs(network);
  if (!outputs->len)
    return xpu_network_fail(network, error, "has no outputs");
  XpuModelView view = {.network = network,
                       .outputs = (const XpuNetworkOutput *)outputs->data,
                       .n_outputs = count_results(network, &self->inputs),
                       .width = setup->width,
                       .height = setup->height,
                       .is_told_size = self->inputs.tells_size,
                       .labels = self->labels,
                       .hints = options->hints,
                       .decoder_file = options->decoder_file,
                       .sees_aligned_faces = aligns_faces(options)};
  setup->decoder = xpu_decoder_choose(wanted_decoder(network, options), &view, &self->head, error);
  if (!setup->decoder || !choose_preprocessing(network, options, self, error))
    return FALSE;
  word_warning(network, self);
  log_choice(network, options, self);
  const char *newer_meta = self->head.mask_side ? "segmentation" : setup->decoder->results->newer_meta;
  if (newer_meta && !XPU_HAS_TENSOR_META)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "decoder=%s needs the %s metadata of GStreamer 1.26",
                    setup->decoder->name, newer_meta);
  if (setup->decoder->results->has_labels)
    return complete_labels(network, options->labels_file, doubt, self, error);
  if (setup->decoder == &XPU_DECODER_TEXT)
    return complete_alphabet(network, options->labels_file, self, error);
  if (setup->decoder != &XPU_DECODER_NONE)
    return TRUE;
  self->tensors = xpu_tensor_group_new(network, view.outputs, view.n_outputs, options, error);
  return self->tensors != NULL;
}

typedef struct {
  const XpuInferenceOptions *options;
  XpuDescription *description;
} Attempt;

static gboolean specialise_at(XpuNetwork *network, gint64 width, gint64 height, gpointer data, GError **error)
{
  const Attempt *attempt = data;
  xpu_description_clear(attempt->description);
  *attempt->description = (XpuDescription){0};
  return specialise(network, attempt->options, (XpuSize){(int)width, (int)height}, attempt->description,
                    error);
}

static gboolean describe_at(XpuNetwork *network, gint64 width, gint64 height, gpointer data, GError **error)
{
  const Attempt *attempt = data;
  return specialise_at(network, width, height, data, error) &&
         describe(network, attempt->options, attempt->description, error);
}

gboolean xpu_describe_model(XpuNetwork *network, const XpuInferenceOptions *options, XpuDescription *self,
                            GError **error)
{
  Attempt attempt = {options, self};
  g_autoptr(GError) fault = NULL;
  if (!options->input_size)
    return specialise(network, options, (XpuSize){0}, self, error) && describe(network, options, self, error);
  if (!xpu_input_size_apply(network, options->input_size, specialise_at, &attempt, error))
    return FALSE;
  if (describe(network, options, self, &fault))
    return TRUE;
  /* The size may be why no decoder fits: a graph may round its maps otherwise than a head counts its cells.
   */
  if (self->labels && !self->setup.decoder)
    return xpu_input_size_apply(network, options->input_size, describe_at, &attempt, error);
  g_propagate_error(error, g_steal_pointer(&fault));
  return FALSE;
}

void xpu_description_clear(XpuDescription *self)
{
  if (self->head.defines)
    g_string_free(self->head.defines, TRUE);
  g_clear_pointer(&self->labels, g_array_unref);
  xpu_tensor_group_free(self->tensors);
  g_free(self->warning);
}
