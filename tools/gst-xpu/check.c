#include "check-modelinfo.h"
#include "check-picture.h"
#include "check-report.h"
#include "quantize/lost-scores.h"

#include "base/error.h"
#include "decoders/modelinfo-options.h"

enum {
  DECODER,
  DECODER_FILE,
  LABELS_FILE,
  INPUT_SIZE,
  RESIZE_MODE,
  ANTIALIAS,
  PAD_VALUE,
  CHANNEL_ORDER,
  MEAN,
  STD,
  N_SETTINGS
};
static const char *const NAMES[] = {"decoder",   "decoder-file", "labels-file",   "input-size", "resize-mode",
                                    "antialias", "pad-value",    "channel-order", "mean",       "std"};
static char *settings[N_SETTINGS], *threshold, *picture_file, *input_file, *convention_name;
static gboolean saves_modelinfo;

typedef struct {
  const Options *options;
  JsonObject *json; /* NULL for text */
  XpuInferenceOptions inference;
  XpuDescription description;
  gboolean is_described; /* so xpuinfer takes it */
  GArray *shapes;        /* of the inputs, when it does not */
  GPtrArray *inputs;     /* XpuTensor */
  XpuDevice *device;
  GstSample *picture;
} Check;

static void check_clear(Check *check)
{
  g_clear_pointer(&check->json, json_object_unref);
  xpu_inference_options_clear(&check->inference);
  xpu_description_clear(&check->description);
  g_clear_pointer(&check->shapes, g_array_unref);
  g_ptr_array_unref(check->inputs);
  g_clear_pointer(&check->device, xpu_device_unref);
  g_clear_pointer(&check->picture, gst_sample_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Check, check_clear)

static gboolean misused(GError **error, const char *name, const char *fault)
{
  g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "--%s %s", name, fault);
  return FALSE;
}

/* One number where they are the same, which suits any number of channels. */
static char *print_numbers(const float values[3])
{
  return xpu_preprocess_print(values, values[0] == values[1] && values[0] == values[2] ? 1 : 3);
}

/* It stands for a mean, a std and, unless that is given, an order. */
static gboolean expand_convention(GError **error)
{
  g_autoptr(GString) fault = g_string_new("must be one of");
  if (settings[MEAN] || settings[STD])
    return misused(error, "convention", "cannot go with --mean or --std");
  for (const XpuConvention *usual = XPU_CONVENTIONS; usual->name; usual++) {
    g_string_append_printf(fault, "%s %s", usual == XPU_CONVENTIONS ? "" : ",", usual->name);
    if (!g_str_equal(usual->name, convention_name))
      continue;
    settings[MEAN] = print_numbers(usual->mean);
    settings[STD] = print_numbers(usual->std);
    if (!settings[CHANNEL_ORDER])
      settings[CHANNEL_ORDER] = g_strdup(xpu_channel_order_name(usual->order));
    return TRUE;
  }
  return misused(error, "convention", fault->str);
}

static gboolean read_settings(Check *check, GError **error)
{
  const char *number = threshold ? threshold : "0";
  char *end;
  double level = g_ascii_strtod(number, &end);
  check->inference = (XpuInferenceOptions){g_strdup(check->options->model), .pad_value = -1};
  if (input_file && !picture_file)
    return misused(error, "save-input", "needs --picture");
  if (*end || end == number || !(level >= 0 && level <= 1))
    return misused(error, "threshold", "must be from 0 to 1");
  if (convention_name && !expand_convention(error))
    return FALSE;
  for (guint i = 0; i < N_SETTINGS; i++) {
    g_autoptr(GError) fault = NULL;
    if (settings[i] && !xpu_inference_options_suggest(&check->inference, NAMES[i], settings[i], &fault))
      return misused(error, NAMES[i], fault->message);
  }
  return xpu_modelinfo_merge(&check->inference, error);
}

/* Pixels, as the @steps would normalise them on the whole, or else numbers from 0 to 1. */
static void add_noise(Check *check, XpuType type, const XpuShape *shape, const XpuPreprocessing *steps)
{
  g_autoptr(GRand) random = g_rand_new_with_seed(check->inputs->len);
  XpuTensor *tensor = xpu_tensor_new(type, shape);
  for (gint64 i = 0; i < tensor->count; i++) {
    double value = g_rand_double(random);
    if (steps)
      value = (255 * value - steps->mean[0]) / steps->std[0];
    else if (!xpu_type_is_float(type))
      value *= type == XPU_TYPE_UINT8 ? 256 : 2;
    xpu_tensor_set(tensor, i, type == XPU_TYPE_BOOL ? value >= 1 : value);
  }
  g_ptr_array_add(check->inputs, tensor);
}

static gboolean specialise(const Check *check, XpuNetwork *network, GError **error)
{
  XpuInputs inputs = check->description.inputs;
  return check->shapes ? xpu_network_specialise(network, (const XpuShape *)check->shapes->data,
                                                (XpuTensor **)check->inputs->pdata, error)
                       : xpu_inputs_specialise(&inputs, network, error);
}

static XpuNetwork *open_again(gconstpointer data, XpuProvider *provider, GError **error)
{
  const Check *check = data;
  g_autoptr(XpuNetwork) network = xpu_network_open_for(check->options->model, provider, error);
  if (network && !check->shapes) /* whatever batch it was traced with */
    xpu_network_leave_open(network, check->description.inputs.picture, 0);
  return network && specialise(check, network, error) ? g_steal_pointer(&network) : NULL;
}

/* For a model that takes something other than a picture, constants and state. */
static gboolean feed_noise(Check *check, const XpuNetwork *network, GError **error)
{
  guint count;
  const XpuOnnxInput *inputs = xpu_network_inputs(network, &count);
  check->shapes = xpu_network_input_shapes(network, 0, check->inference.input_size, error);
  for (guint i = 0; check->shapes && i < count; i++) {
    const XpuShape *shape = &g_array_index(check->shapes, XpuShape, i);
    if (!xpu_shape_is_valid(shape))
      return xpu_network_fail(network, error, "input \"%s\" is too large", inputs[i].name);
    add_noise(check, inputs[i].type, shape, NULL);
  }
  return check->shapes != NULL;
}

static gboolean feed_picture(Check *check, const XpuNetwork *network, GError **error)
{
  const XpuInferenceSetup *setup = &check->description.setup;
  guint count;
  const XpuOnnxInput *input = &xpu_network_inputs(network, &count)[check->description.inputs.picture];
  if (!picture_file) {
    add_noise(check, input->type, &setup->shape, check->is_described ? &setup->preprocessing : NULL);
    return TRUE;
  }
  check->picture = read_picture(picture_file, error);
  XpuTensor *tensor =
      check->picture ? preprocess_picture(check->picture, setup, input->type, check->device, error) : NULL;
  if (!tensor)
    return FALSE;
  g_ptr_array_add(check->inputs, tensor);
  return !input_file || xpu_tensor_save(input_file, input->name, tensor, error);
}

static void feed_states(Check *check, const XpuNetwork *network)
{
  const XpuInputs *inputs = &check->description.inputs;
  guint count;
  const XpuOnnxInput *declared = xpu_network_inputs(network, &count);
  for (guint i = 0; i < count; i++)
    if (inputs->items[i].role == XPU_INPUT_STATE)
      add_noise(check, declared[i].type, &inputs->items[i].shape, NULL);
}

/* A model that xpuinfer cannot decode may well be meant for something else, so that alone is no failure. */
static gboolean describe(Check *check, XpuNetwork *network, GError **error)
{
  g_autoptr(GError) refusal = NULL;
  check->is_described = xpu_describe_model(network, &check->inference, &check->description, &refusal);
  if (refusal && refusal->code == XPU_ERROR_INVALID && check->inference.input_size) {
    g_propagate_error(error, g_steal_pointer(&refusal)); /* There may be no outputs to report at that size. */
    return FALSE;
  }
  gboolean takes_picture = check->description.setup.width > 0;
  if ((!takes_picture && !feed_noise(check, network, error)) ||
      (refusal && !specialise(check, network, error)))
    return FALSE;
  report_outputs(check->json, network);
  if (refusal && (refusal->code != XPU_ERROR_UNSUPPORTED || check->inference.decoder || picture_file)) {
    g_propagate_error(error, g_steal_pointer(&refusal));
    return FALSE;
  }
  report_setup(check->json, refusal ? NULL : &check->description, &check->inference,
               refusal ? refusal->message : NULL);
  check->device = xpu_device_open(check->options->device, error);
  if (!check->device || (takes_picture && !feed_picture(check, network, error)))
    return FALSE;
  if (takes_picture)
    feed_states(check, network);
  return TRUE;
}

/* As the settings say, but with this @convention if there is one. */
static JsonObject *run_pipeline(const Check *check, const XpuConvention *convention, GError **error)
{
  g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
  const Options *options = check->options;
  const char *device = options->provider ? options->device : xpu_device_info(check->device)->name;
  const char *const shared[][2] = {{"model-file", options->model},
                                   {"device", device},
                                   {"provider", options->provider_name},
                                   {"provider-options", options->provider_options},
                                   {"precision", xpu_precision_name(options->precision)}};
  for (guint i = 0; i < G_N_ELEMENTS(shared); i++)
    if (shared[i][1])
      g_strv_builder_add_many(builder, shared[i][0], shared[i][1], NULL);
  if (threshold)
    g_strv_builder_add_many(builder, "threshold", threshold, NULL);
  else if (convention && check->description.setup.decoder->results == &XPU_RESULTS_CLASSES)
    g_strv_builder_add_many(builder, "threshold", "0.01", NULL); /* An unsure guess tells more than none. */
  for (guint i = 0; i < N_SETTINGS; i++)
    if (settings[i])
      g_strv_builder_add_many(builder, NAMES[i], settings[i], NULL);
  if (convention) {
    g_autofree char *mean = print_numbers(convention->mean), *std = print_numbers(convention->std);
    g_strv_builder_add_many(builder, "mean", mean, "std", std, "channel-order",
                            xpu_channel_order_name(convention->order), NULL);
  }
  g_auto(GStrv) properties = g_strv_builder_end(builder);
  return decode_picture(check->picture, (const char *const *)properties, error);
}

static void try_conventions(const Check *check)
{
  const XpuInferenceSetup *setup = &check->description.setup;
  for (const XpuConvention *usual = XPU_CONVENTIONS; usual->name; usual++) {
    g_autoptr(GError) fault = NULL;
    gboolean needs_colours = usual->order == XPU_ORDER_BGR || usual->mean[0] != usual->mean[1];
    /* A graph that normalises for itself leaves only the order open. */
    gboolean is_ruled_out =
        setup->basis == XPU_BASIS_GRAPH &&
        (usual->mean[0] != setup->preprocessing.mean[0] || usual->std[0] != setup->preprocessing.std[0]);
    if ((needs_colours && setup->channels == 1) || is_ruled_out)
      continue;
    JsonObject *line = run_pipeline(check, usual, &fault);
    report_convention(check->json, usual, setup->channels, line, fault ? fault->message : NULL);
  }
}

static gboolean decode(const Check *check, GError **error)
{
  JsonObject *line = run_pipeline(check, NULL, error);
  gboolean works = line != NULL;
  if (line)
    report_result(check->json, line);
  if (check->description.setup.basis != XPU_BASIS_SETTINGS) /* The wrong one may be why it failed. */
    try_conventions(check);
  return works;
}

static gboolean save(const Check *check, GError **error)
{
  const XpuInferenceSetup *setup = &check->description.setup;
  if (!check->is_described)
    return misused(error, "save-modelinfo", "needs a model that xpuinfer takes. Set --decoder.");
  if (xpu_basis_is_guess(setup->basis)) /* In a file, the guess would pass for knowledge. */
    return misused(error, "save-modelinfo", "needs --convention, or --mean and --std, for this model");
  g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
  g_autofree char *mean = print_numbers(setup->preprocessing.mean),
                  *std = print_numbers(setup->preprocessing.std);
  g_strv_builder_add_many(builder, NAMES[MEAN], mean, NAMES[STD], std, NAMES[CHANNEL_ORDER],
                          xpu_channel_order_name(setup->preprocessing.order), NULL);
  for (guint i = 0; i < N_SETTINGS; i++)
    if (settings[i] && i != MEAN && i != STD && i != CHANNEL_ORDER)
      g_strv_builder_add_many(builder, NAMES[i], settings[i], NULL);
  g_auto(GStrv) pairs = g_strv_builder_end(builder);
  g_autofree char *path = save_modelinfo(&check->inference, (const char *const *)pairs, error);
  if (path)
    report_saved(check->json, path);
  return path != NULL;
}

static gboolean compare(const Check *check, const XpuNetwork *network, GError **error)
{
  XpuTrial trial = {open_again,
                    check,
                    (XpuTensor **)check->inputs->pdata,
                    check->device,
                    check->options->precision,
                    check->options->provider};
  XpuComparison comparison;
  gboolean is_compared = xpu_compare(&trial, &comparison, error);
  g_autofree char *node = comparison.node;
  g_autoptr(XpuModel) model = comparison.model;
  if (!is_compared)
    return FALSE;
  report_comparison(check->json, &trial, &comparison);
  if (model && comparison.verdict == XPU_VERDICT_DIVERGES)
    return xpu_network_fail(network, error, "%s diverges from %s in output \"%s\", by %.2g of its size",
                            xpu_model_device_name(model), comparison.reference, node,
                            comparison.node_difference);
  const XpuGpuInfo *device = xpu_device_info(check->device);
  return comparison.verdict != XPU_VERDICT_DIVERGES ||
         xpu_network_fail(
             network, error, "%s diverges from plain C at node \"%s\" (%s), by %.2g of its range. %s",
             device->name, node, comparison.operation, comparison.node_difference,
             xpu_precision_is_half(trial.precision, &device->limits)
                 ? "Try --precision=fp32."
                 : "Unless that node magnifies rounding errors, this is a fault of gst-xpu or the driver.");
}

static gboolean run(const Options *options, GError **error)
{
  g_auto(Check) check = {options, options->json ? json_object_new() : NULL,
                         .inputs = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref)};
  g_autoptr(XpuNetwork) network =
      read_settings(&check, error) ? xpu_network_open_for(options->model, options->provider, error) : NULL;
  if (!network)
    return FALSE;
  if (check.json)
    json_object_set_int_member(check.json, "version", 1);
  report_inputs(check.json, network);
  gboolean works = describe(&check, network, error) && check_quantised_scores(network, error) &&
                   (!check.picture || check.description.tensors || decode(&check, error)) &&
                   (!saves_modelinfo || save(&check, error)) && compare(&check, network, error);
  if (check.json)
    print_json(g_steal_pointer(&check.json));
  return works;
}

const Command CHECK_COMMAND = {
    .name = "check",
    .summary = "Tells whether a model works, and how xpuinfer would run it",
    .takes_model = TRUE,
    .takes_provider = TRUE,
    .reports = TRUE,
    .entries =
        (const GOptionEntry[]){
            {"picture", 0, 0, G_OPTION_ARG_FILENAME, &picture_file,
             "Run it on this picture, and print what it finds", "FILE"},
            {"save-input", 0, 0, G_OPTION_ARG_FILENAME, &input_file,
             "Save the preprocessed picture as an ONNX tensor", "FILE"},
            {"convention", 0, 0, G_OPTION_ARG_STRING, &convention_name,
             "A usual mean, std and channel order, of those that --picture tries", "NAME"},
            {"save-modelinfo", 0, 0, G_OPTION_ARG_NONE, &saves_modelinfo,
             "Keep the settings in the model's .modelinfo file"},
            {"decoder", 0, 0, G_OPTION_ARG_STRING, &settings[DECODER], "As xpuinfer's property", "NAME"},
            {"decoder-file", 0, 0, G_OPTION_ARG_FILENAME, &settings[DECODER_FILE], "The same", "FILE"},
            {"labels-file", 0, 0, G_OPTION_ARG_FILENAME, &settings[LABELS_FILE], "The same", "FILE"},
            {"threshold", 0, 0, G_OPTION_ARG_STRING, &threshold, "The same", "NUMBER"},
            {"input-size", 0, 0, G_OPTION_ARG_STRING, &settings[INPUT_SIZE], "The same", "WIDTHxHEIGHT"},
            {"resize-mode", 0, 0, G_OPTION_ARG_STRING, &settings[RESIZE_MODE], "The same", "MODE"},
            {"antialias", 0, 0, G_OPTION_ARG_STRING, &settings[ANTIALIAS], "The same", "CHOICE"},
            {"pad-value", 0, 0, G_OPTION_ARG_STRING, &settings[PAD_VALUE], "The same", "LEVEL"},
            {"channel-order", 0, 0, G_OPTION_ARG_STRING, &settings[CHANNEL_ORDER], "The same", "ORDER"},
            {"mean", 0, 0, G_OPTION_ARG_STRING, &settings[MEAN], "The same", "NUMBERS"},
            {"std", 0, 0, G_OPTION_ARG_STRING, &settings[STD], "The same", "NUMBERS"},
            {0},
        },
    .run = run,
};
