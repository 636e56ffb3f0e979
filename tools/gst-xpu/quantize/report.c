#include "report.h"

enum { MAX_PRINTED_NAMES = 8 };

static GPtrArray *name_float_layers(const Placement *placement, gboolean heads)
{
  GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
  for (guint i = 0; i < placement->units->len; i++) {
    const Unit *unit = placement->units->pdata[i];
    if (unit->kind == UNIT_LAYER && !unit->is_integer && unit->is_head == heads)
      g_ptr_array_add(names, g_utf8_make_valid(xpu_onnx_proto_name(unit->layer.operation), -1));
  }
  return names;
}

static void report_names(JsonObject *json, const char *key, const GPtrArray *names)
{
  if (json) {
    JsonArray *list = json_array_new();
    for (guint i = 0; i < names->len; i++)
      json_array_add_string_element(list, names->pdata[i]);
    json_object_set_array_member(json, key, list);
    return;
  }
  g_autoptr(GString) text = g_string_new(NULL);
  for (guint i = 0; i < MIN(names->len, MAX_PRINTED_NAMES); i++)
    g_string_append_printf(text, "%s%s", i ? ", " : "", (char *)names->pdata[i]);
  if (names->len > MAX_PRINTED_NAMES)
    g_string_append_printf(text, " and %u more", names->len - MAX_PRINTED_NAMES);
  for (char *at = text->str; *at; at++) /* A name in a file must not steer the terminal. */
    *at = g_ascii_iscntrl(*at) ? '?' : *at;
  if (names->len)
    g_print("%-9sin floats: %s\n", key, text->str);
}

void report_outcome(JsonObject *json, const Outcome *outcome)
{
  Coverage coverage = placement_coverage(outcome->placement);
  double work = coverage.integer_multiply_adds / coverage.multiply_adds,
         share = agreement_share(outcome->agreement);
  guint n_calibrated = outcome->samples->calibration->len, n_held_out = outcome->samples->held_out->len;
  g_autoptr(GPtrArray) heads = name_float_layers(outcome->placement, TRUE),
                       kept = name_float_layers(outcome->placement, FALSE);
  g_autofree char *name = g_filename_display_name(outcome->path), *size = g_format_size(outcome->bytes);
  if (!json)
    g_print(
        "%-9s%u to calibrate on, and %u held out\n%-9s%u of %u layers, with %.1f %% of the multiplications\n",
        "frames", n_calibrated, n_held_out, "int8", coverage.integer_layers, coverage.layers, 100 * work);
  report_names(json, "heads", heads);
  report_names(json, "kept", kept);
  if (!json) {
    g_print(
        "%-9s%.1f %% agreement with the original on the held-out frames, over %.0f comparisons\n%-9s%s, %s\n",
        outcome->subject, 100 * share, outcome->agreement.total, "wrote", name, size);
    return;
  }
  json_object_set_int_member(json, "calibration_frames", n_calibrated);
  json_object_set_int_member(json, "held_out_frames", n_held_out);
  json_object_set_int_member(json, "layers", coverage.layers);
  json_object_set_int_member(json, "int8_layers", coverage.integer_layers);
  json_object_set_double_member(json, "int8_share", work);
  json_object_set_string_member(json, "compared", outcome->subject);
  json_object_set_int_member(json, "comparisons", (gint64)outcome->agreement.total);
  json_object_set_double_member(json, "agreement", share);
  json_object_set_int_member(json, "bytes", (gint64)outcome->bytes);
}
