#include "check-report.h"

#include <math.h>

static void set_text(JsonObject *json, const char *key, const char *text)
{
  g_autofree char *valid = g_utf8_make_valid(text, -1);
  json_object_set_string_member(json, key, valid);
}

static void G_GNUC_PRINTF(2, 3) print_line(const char *heading, const char *format, ...)
{
  va_list args;
  va_start(args, format);
  g_autofree char *text = g_strdup_vprintf(format, args), *valid = g_utf8_make_valid(text, -1);
  va_end(args);
  for (char *at = valid; *at; at++) /* A name in a file must not steer the terminal. */
    *at = g_ascii_iscntrl(*at) ? '?' : *at;
  g_print("%-9s%s\n", heading, valid);
}

static void report_tensor(JsonArray *list, const char *heading, const char *name, XpuType type,
                          const XpuShape *shape, gboolean is_counted)
{
  if (!list) {
    print_line(heading, "\"%s\" %s %s%s", name, xpu_type_info(type)->name,
               shape->rank < 0 ? "of any shape" : xpu_shape_text(shape).text, is_counted ? " at most" : "");
    return;
  }
  JsonObject *tensor = json_object_new();
  JsonArray *dims = json_array_new();
  for (int i = 0; i < shape->rank; i++)
    json_array_add_int_element(dims, shape->dims[i]);
  set_text(tensor, "name", name);
  set_text(tensor, "type", xpu_type_info(type)->name);
  json_object_set_array_member(tensor, "dims", dims);
  if (is_counted)
    json_object_set_boolean_member(tensor, "at_most", TRUE);
  json_array_add_object_element(list, tensor);
}

static JsonArray *add_list(JsonObject *json, const char *key)
{
  JsonArray *list = json ? json_array_new() : NULL;
  if (json)
    json_object_set_array_member(json, key, list);
  return list;
}

void report_inputs(JsonObject *json, const XpuNetwork *network)
{
  guint count;
  const XpuOnnxInput *inputs = xpu_network_inputs(network, &count);
  JsonArray *list = add_list(json, "inputs");
  for (guint i = 0; i < count; i++)
    report_tensor(list, "input", inputs[i].name, inputs[i].type, &inputs[i].shape, FALSE);
}

void report_outputs(JsonObject *json, const XpuNetwork *network)
{
  g_autoptr(GArray) outputs = xpu_network_outputs(network);
  JsonArray *list = add_list(json, "outputs");
  for (guint i = 0, count = outputs->len; i < count; i++) {
    const XpuNetworkOutput *output = &g_array_index(outputs, XpuNetworkOutput, i);
    report_tensor(list, "output", output->name, output->type, &output->shape, output->shape_output != 0);
    count -= output->shape_output != 0;
  }
}

static void report_text(JsonObject *json, const char *key, const char *heading, const char *text)
{
  if (json)
    set_text(json, key, text);
  else
    print_line(heading, "%s", text);
}

void report_setup(JsonObject *json, const XpuDescription *description, const XpuInferenceOptions *options,
                  const char *refusal)
{
  if (options->modelinfo.path)
    report_text(json, "modelinfo", "with", options->modelinfo.path);
  if (!description) {
    report_text(json, "refusal", "xpuinfer", refusal);
    return;
  }
  const XpuInferenceSetup *setup = &description->setup;
  const XpuPreprocessing *steps = &setup->preprocessing;
  g_autofree char *size = g_strdup_printf("%dx%d", (int)setup->width, (int)setup->height),
                  *pad = g_strdup_printf("%d", steps->pad_value),
                  *mean = xpu_preprocess_print(steps->mean, setup->channels),
                  *std = xpu_preprocess_print(steps->std, setup->channels);
  const char *properties[][2] = {{"decoder", setup->decoder->name},
                                 {"input-size", size},
                                 {"resize-mode", xpu_resize_name(steps->resize)},
                                 {"antialias", xpu_antialias_name(steps->antialiases)},
                                 {"pad-value", pad},
                                 {"channel-order", xpu_channel_order_name(steps->order)},
                                 {"mean", mean},
                                 {"std", std}};
  g_autoptr(JsonObject) members = json_object_new();
  g_autoptr(GString) text = g_string_new(NULL);
  for (guint i = 0; i < G_N_ELEMENTS(properties); i++) {
    set_text(members, properties[i][0], properties[i][1]);
    g_string_append_printf(text, "%s%s=%s", i ? " " : "", properties[i][0], properties[i][1]);
  }
  if (json)
    json_object_set_object_member(json, "setup", json_object_ref(members));
  else
    print_line("xpuinfer", "%s", text->str);
  if (json)
    set_text(json, "normalised_by", xpu_basis_name(setup->basis));
  else if (setup->basis == XPU_BASIS_GRAPH)
    print_line("", "The mean and std follow from the graph.");
  if (setup->warning)
    report_text(json, "warning", "warning", setup->warning);
}

static const char *const VERDICTS[] = {[XPU_VERDICT_AGREES] = "agrees",
                                       [XPU_VERDICT_TIES] = "ties",
                                       [XPU_VERDICT_DIVERGES] = "diverges",
                                       [XPU_VERDICT_RUNS] = "runs"};

static void report_provider(JsonObject *json, const XpuComparison *comparison)
{
  const XpuModel *model = comparison->model;
  const char *device = xpu_model_device_name(model);
  if (json) {
    set_text(json, "device", device);
    set_text(json, "precision", xpu_model_precision_name(model));
    set_text(json, "verdict", VERDICTS[comparison->verdict]);
    json_object_set_double_member(json, "difference", comparison->reference ? comparison->difference : NAN);
    add_session_facts(json, model);
    return;
  }
  g_autofree char *places = model->session ? xpu_session_describe(model->session) : NULL;
  if (places)
    print_line("nodes", "%s", places);
  if (comparison->verdict == XPU_VERDICT_AGREES)
    print_line(device, "agrees with %s: the outputs differ by %.2g of their size", comparison->reference,
               comparison->difference);
  else if (!comparison->reference)
    print_line(device, "runs it. It has operators that plain C lacks, so there is nothing to compare with.");
  else if (comparison->verdict == XPU_VERDICT_RUNS)
    print_line(
        device,
        "runs it. Output \"%s\" differs from that of %s by %.2g of its size, but is sorted or whole, so "
        "near ties may explain that. Compare what --picture finds.",
        comparison->node, comparison->reference, comparison->node_difference);
}

void report_comparison(JsonObject *json, const XpuTrial *trial, const XpuComparison *comparison)
{
  if (trial->provider) {
    report_provider(json, comparison);
    return;
  }
  const XpuGpuInfo *device = xpu_device_info(trial->device);
  const char *precision = xpu_precision_is_half(trial->precision, &device->limits) ? "fp16" : "fp32";
  if (json) {
    set_text(json, "device", device->name);
    set_text(json, "precision", precision);
    set_text(json, "verdict", VERDICTS[comparison->verdict]);
    json_object_set_double_member(json, "difference", comparison->difference);
    if (comparison->node)
      set_text(json, "node", comparison->node);
  } else if (comparison->verdict == XPU_VERDICT_AGREES) {
    print_line(device->name, "agrees with plain C in %s: the outputs differ by %.2g of their range",
               precision, comparison->difference);
  } else if (comparison->verdict == XPU_VERDICT_TIES) {
    print_line(
        device->name,
        "agrees with plain C in %s up to node \"%s\" (%s), where rounding settles a near tie the other way. "
        "What follows it cannot be compared.",
        precision, comparison->node, comparison->operation);
  }
}

static void print_members(JsonObject *line, const char *key, const char *heading)
{
  JsonArray *list = json_object_has_member(line, key) ? json_object_get_array_member(line, key) : NULL;
  for (guint i = 0; list && i < json_array_get_length(list); i++) {
    JsonObject *found = json_array_get_object_element(list, i);
    g_autofree char *box = json_object_has_member(found, "box")
                               ? json_to_string(json_object_get_member(found, "box"), FALSE)
                               : NULL;
    print_line(heading, "%s %.3f%s%s%s%s", json_object_get_string_member(found, "label"),
               json_object_get_double_member(found, "confidence"), box ? " at " : "", box ? box : "",
               json_object_has_member(found, "keypoints") ? " with keypoints" : "",
               json_object_has_member(found, "mask") ? " with a mask" : "");
  }
}

/* Each region's label and its share of the mask, as in "cat 12.5 %". */
static GStrv list_regions(JsonObject *mask)
{
  g_autoptr(GStrvBuilder) regions = g_strv_builder_new();
  JsonArray *runs = json_object_get_array_member(mask, "runs");
  gint64 areas[G_MAXUINT8 + 1] = {0}, total = 0;
  for (guint i = 0; i < json_array_get_length(runs); i++) {
    JsonArray *run = json_array_get_array_element(runs, i);
    areas[(guint8)json_array_get_int_element(run, 0)] += json_array_get_int_element(run, 1);
    total += json_array_get_int_element(run, 1);
  }
  for (guint id = 0; id < G_N_ELEMENTS(areas); id++) {
    if (!areas[id])
      continue;
    g_autofree char *key = g_strdup_printf("%u", id);
    g_autofree char *text = g_strdup_printf(
        "%s %.1f %%", json_object_get_string_member(json_object_get_object_member(mask, "labels"), key),
        100 * (double)areas[id] / (double)total);
    g_strv_builder_add(regions, text);
  }
  return g_strv_builder_end(regions);
}

static void print_regions(JsonObject *mask)
{
  g_auto(GStrv) regions = list_regions(mask);
  for (char **region = regions; *region; region++)
    print_line("region", "%s", *region);
}

/* A line's text, embedding or depth in a few words, or NULL when it has none. */
static char *describe_entry(JsonObject *line)
{
  if (json_object_has_member(line, "text"))
    return g_strdup_printf("\"%s\" %.3f", json_object_get_string_member(line, "text"),
                           json_object_get_double_member(line, "text_confidence"));
  if (json_object_has_member(line, "embedding"))
    return g_strdup_printf("an embedding of %u numbers",
                           json_array_get_length(json_object_get_array_member(line, "embedding")));
  if (!json_object_has_member(line, "depth"))
    return NULL;
  JsonArray *range = json_object_get_array_member(json_object_get_object_member(line, "depth"), "range");
  return g_strdup_printf("depths from %g to %g", json_array_get_double_element(range, 0),
                         json_array_get_double_element(range, 1));
}

void report_result(JsonObject *json, JsonObject *line)
{
  if (json) {
    json_object_set_object_member(json, "result", line);
    return;
  }
  print_members(line, "objects", "object");
  print_members(line, "classes", "class");
  g_autofree char *entry = describe_entry(line);
  if (entry)
    print_line("result", "%s", entry);
  else if (json_object_has_member(line, "mask"))
    print_regions(json_object_get_object_member(line, "mask"));
  else if (!json_object_has_member(line, "classes") &&
           !json_array_get_length(json_object_get_array_member(line, "objects")))
    print_line("result", "nothing reaches the threshold");
  json_object_unref(line);
}

/* The first few findings, on one line. */
static char *summarise(JsonObject *line)
{
  enum { MOST_SHOWN = 3 };
  char *entry = describe_entry(line);
  if (entry)
    return entry;
  if (json_object_has_member(line, "mask")) {
    g_auto(GStrv) regions = list_regions(json_object_get_object_member(line, "mask"));
    return g_strjoinv(", ", regions);
  }
  JsonArray *list =
      json_object_get_array_member(line, json_object_has_member(line, "classes") ? "classes" : "objects");
  guint count = json_array_get_length(list);
  GString *text = g_string_new(count ? NULL : "nothing");
  for (guint i = 0; i < MIN(count, MOST_SHOWN); i++) {
    JsonObject *found = json_array_get_object_element(list, i);
    g_string_append_printf(text, "%s%s %.2f", i ? ", " : "", json_object_get_string_member(found, "label"),
                           json_object_get_double_member(found, "confidence"));
  }
  if (count > MOST_SHOWN && !json_object_has_member(line, "classes"))
    g_string_append_printf(text, " and %u more", count - MOST_SHOWN);
  return g_string_free(text, FALSE);
}

void report_convention(JsonObject *json, const XpuConvention *convention, gint64 channels, JsonObject *line,
                       const char *fault)
{
  g_autoptr(JsonObject) result = line;
  if (!json) {
    g_autofree char *summary = line ? summarise(line) : NULL;
    print_line("tried", "--convention=%-9s %s", convention->name, line ? summary : fault);
    return;
  }
  g_autofree char *mean = xpu_preprocess_print(convention->mean, channels),
                  *std = xpu_preprocess_print(convention->std, channels);
  JsonObject *entry = json_object_new();
  set_text(entry, "name", convention->name);
  set_text(entry, "mean", mean);
  set_text(entry, "std", std);
  set_text(entry, "channel-order", xpu_channel_order_name(convention->order));
  if (line)
    json_object_set_object_member(entry, "result", g_steal_pointer(&result));
  else
    set_text(entry, "error", fault);
  json_array_add_object_element(json_object_has_member(json, "conventions")
                                    ? json_object_get_array_member(json, "conventions")
                                    : add_list(json, "conventions"),
                                entry);
}

void report_saved(JsonObject *json, const char *path)
{
  report_text(json, "saved", "saved", path);
}
