/* ONNX Runtime in the doctor's report: its providers, and what the devices "cpu" and "npu" would be. */
#include "doctor.h"

#include "ort/library.h"
#include "selftest.h"

typedef struct {
  JsonObject *facts;
  gboolean self_tests;
  GError *failure; /* the first */
} Examination;

static void add_text(JsonObject *object, const char *name, const char *text)
{
  g_autofree char *valid = g_utf8_make_valid(text, -1);
  json_object_set_string_member(object, name, valid);
}

static void test(Examination *self, XpuProvider *provider, JsonObject *entry)
{
  g_autoptr(GError) failure = NULL;
  g_autofree char *places = NULL;
  g_autoptr(XpuDevice) device = xpu_device_open(NULL, &failure);
  gboolean passed = device && xpu_self_test_provider(device, provider, &places, &failure);
  add_text(entry, "self_test", passed ? "passed" : "failed");
  if (places)
    add_text(entry, "nodes", places);
  if (failure)
    add_text(entry, "failure", failure->message);
  if (!self->failure)
    self->failure = g_steal_pointer(&failure);
}

/* Has a @problem where it has no @provider. */
static JsonObject *add_device(Examination *self, const char *name, XpuProvider *provider,
                              const GError *problem)
{
  JsonObject *entry = json_object_new();
  json_array_add_object_element(json_object_get_array_member(self->facts, "devices"), entry);
  add_text(entry, "name", name);
  json_object_set_boolean_member(entry, "usable", provider != NULL);
  if (provider)
    add_text(entry, "provider", provider->name);
  else
    add_text(entry, "problem", problem->message);
  if (provider && self->self_tests)
    test(self, provider, entry);
  return entry;
}

static void examine_library(Examination *self, const Options *options)
{
  g_autoptr(GError) problem = NULL, npu_problem = NULL;
  g_auto(GStrv) names = xpu_provider_list(&problem);
  json_object_set_boolean_member(self->facts, "usable", names != NULL);
  json_object_set_array_member(self->facts, "devices", json_array_new());
  if (names) {
    JsonArray *list = json_array_new();
    for (char **name = names; *name; name++)
      json_array_add_string_element(list, *name);
    add_text(self->facts, "version", xpu_ort_load(NULL)->version);
    add_text(self->facts, "library", xpu_ort_load(NULL)->path);
    json_object_set_array_member(self->facts, "providers", list);
    g_autoptr(XpuProvider) cpu = xpu_provider_new("cpu", NULL, NULL, &problem);
    add_device(self, "cpu", cpu, problem);
  } else {
    add_text(self->facts, "problem", problem->message);
  }
  XpuNpuHardware hardware;
  if (options->provider && !options->provider->is_optional) {
    add_device(self, options->provider->device, options->provider, NULL);
  } else if (xpu_npu_hardware_find(&hardware)) {
    g_autoptr(XpuProvider) npu = xpu_provider_new("npu", NULL, NULL, &npu_problem);
    add_text(add_device(self, "npu", npu, npu_problem), "vendor", hardware.vendor->name);
  }
}

static void print_members(JsonObject *object)
{
  static const char *const LABELS[][2] = {
      {"library", "library               "},  {"problem", "cannot be used: "},
      {"provider", "provider              "}, {"self_test", "self-test             "},
      {"nodes", "nodes                 "},    {"failure", "failure               "}};
  for (guint i = 0; i < G_N_ELEMENTS(LABELS); i++)
    if (json_object_has_member(object, LABELS[i][0]))
      g_print("  %s%s\n", LABELS[i][1], json_object_get_string_member(object, LABELS[i][0]));
}

static void print_facts(JsonObject *facts)
{
  g_print("ONNX Runtime: %s\n", json_object_get_string_member_with_default(facts, "version", "none"));
  print_members(facts);
  if (json_object_has_member(facts, "providers")) {
    JsonArray *list = json_object_get_array_member(facts, "providers");
    g_print("  providers            ");
    for (guint i = 0; i < json_array_get_length(list); i++)
      g_print("%s %s", i ? "," : "", json_array_get_string_element(list, i));
    g_print("\n");
  }
  JsonArray *devices = json_object_get_array_member(facts, "devices");
  for (guint i = 0; i < json_array_get_length(devices); i++) {
    JsonObject *device = json_array_get_object_element(devices, i);
    const char *vendor = json_object_get_string_member_with_default(device, "vendor", NULL);
    g_print("%s: ONNX models in ONNX Runtime%s%s%s\n", json_object_get_string_member(device, "name"),
            vendor ? ", on " : "", vendor ? vendor : "", vendor ? "'s NPU" : "");
    print_members(device);
  }
}

gboolean examine_engine(JsonObject *report, const Options *options, gboolean self_tests, GError **error)
{
  g_autoptr(JsonObject) facts = json_object_new();
  Examination self = {.facts = facts, .self_tests = self_tests};
  examine_library(&self, options);
  if (report)
    json_object_set_object_member(report, "onnxruntime", json_object_ref(facts));
  else
    print_facts(facts);
  if (self.failure)
    g_propagate_error(error, self.failure);
  return !self.failure;
}
