#include "sizing.h"

#include "tuner.h"

#include <unistd.h>

enum { BAR_WIDTH = 40 };

static int n_candidates = 16;

static void show_progress(guint done, guint total)
{
  g_autofree char *bar = g_strnfill(BAR_WIDTH * done / total, '#');
  if (isatty(STDERR_FILENO))
    g_printerr("\r[%-*s] round %u of %u", BAR_WIDTH, bar, done + 1, total);
}

static const char *verdict_of(const XpuTunedLayer *layer)
{
  return layer->is_rejected ? "rejected" : layer->is_changed ? "changed" : "kept";
}

static void report_json(const XpuTuning *tuning, const XpuGpuInfo *info, const char *precision)
{
  JsonObject *object = json_object_new();
  JsonArray *layers = json_array_new();
  for (guint i = 0; i < tuning->layers->len; i++) {
    const XpuTunedLayer *layer = &g_array_index(tuning->layers, XpuTunedLayer, i);
    g_autofree char *name = g_utf8_make_valid(layer->node->name, -1);
    g_autofree char *usual = xpu_tile_describe(&layer->usual), *fastest = xpu_tile_describe(&layer->fastest);
    JsonObject *entry = json_object_new();
    json_object_set_string_member(entry, "name", name);
    json_object_set_int_member(entry, "dispatches", layer->n_steps);
    json_object_set_string_member(entry, "untuned", usual);
    json_object_set_double_member(entry, "untuned_ms", layer->usual_ms);
    json_object_set_string_member(entry, "fastest", fastest);
    json_object_set_double_member(entry, "fastest_ms", layer->fastest_ms);
    json_object_set_string_member(entry, "verdict", verdict_of(layer));
    json_array_add_object_element(layers, entry);
  }
  json_object_set_int_member(object, "version", 1);
  json_object_set_string_member(object, "device", info->name);
  json_object_set_string_member(object, "precision", precision);
  json_object_set_double_member(object, "untuned_ms", tuning->untuned_ms);
  json_object_set_double_member(object, "tuned_ms", tuning->tuned_ms);
  json_object_set_array_member(object, "layers", layers);
  print_json(object);
}

static void report_text(const XpuTuning *tuning, const XpuGpuInfo *info, const char *precision)
{
  guint n_changed = 0;
  g_print("device      %s: %s, in %s\n", info->name, info->description, precision);
  for (guint i = 0; i < tuning->layers->len; i++) {
    const XpuTunedLayer *layer = &g_array_index(tuning->layers, XpuTunedLayer, i);
    g_autofree char *name = g_utf8_make_valid(layer->node->name, -1),
                    *tile = xpu_tile_describe(&layer->fastest);
    n_changed += layer->is_changed;
    if (layer->is_changed)
      g_print("changed     %s: from %.1f to %.1f us, with %s\n", name, layer->usual_ms * 1e3,
              layer->fastest_ms * 1e3, tile);
    else if (layer->is_rejected)
      g_print("rejected    %s: %s gave another result\n", name, tile);
  }
  g_print("layers      %u of %u changed\n", n_changed, tuning->layers->len);
  g_print("median      %.3f ms untuned, %.3f ms tuned\n", tuning->untuned_ms, tuning->tuned_ms);
}

static gboolean run(const Options *options, GError **error)
{
  if (n_candidates < 2) {
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "--candidates must be at least 2");
    return FALSE;
  }
  g_autoptr(XpuNetwork) network = open_sized(options, error);
  g_autoptr(XpuDevice) device = network ? xpu_device_open(options->device, error) : NULL;
  g_autoptr(XpuPlan) plan = device ? xpu_network_plan(network, device, options->precision, error) : NULL;
  if (!plan)
    return FALSE;
  print_notice(device, options);
  XpuTuning tuning = {0};
  gboolean is_tuned = xpu_tune(device, plan, &(XpuTunerOptions){n_candidates, show_progress}, &tuning, error);
  if (isatty(STDERR_FILENO))
    g_printerr("\r\033[K");
  if (!is_tuned)
    return FALSE;
  (options->json ? report_json : report_text)(&tuning, xpu_device_info(device),
                                              plan->options.fp16 ? "fp16" : "fp32");
  g_array_unref(tuning.layers);
  return TRUE;
}

const Command TUNE_COMMAND = {
    .name = "tune",
    .summary = "Finds a model's fastest kernels on this device, and keeps them for later runs",
    .takes_model = TRUE,
    .reports = TRUE,
    .shared_entries = SIZING_ENTRIES,
    .entries =
        (const GOptionEntry[]){
            {"candidates", 0, 0, G_OPTION_ARG_INT, &n_candidates, "How many to try for each layer (16)", "N"},
            {0},
        },
    .run = run,
};
