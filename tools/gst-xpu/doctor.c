#include "doctor.h"

#include "base/error.h"
#include "selftest.h"

static gboolean self_tests;
static char *graph_file, *report_file;

static gboolean self_test(const XpuGpuInfo *info, GError **error)
{
  g_autoptr(XpuDevice) device = xpu_device_open(info->name, error);
  return device && xpu_self_test(device, XPU_PRECISION_FP32, error) &&
         (!info->limits.fp16_storage || xpu_self_test(device, XPU_PRECISION_FP16, error));
}

static char *describe_fragment(const XpuLimits *limits)
{
  return limits->fragment_m
             ? g_strdup_printf("%dx%dx%d", limits->fragment_m, limits->fragment_n, limits->fragment_k)
             : NULL;
}

JsonObject *describe_gpu(const XpuGpuInfo *info, const char *test_result)
{
  g_autofree char *fragment = describe_fragment(&info->limits);
  JsonObject *object = json_object_new();
  json_object_set_string_member(object, "name", info->name);
  json_object_set_string_member(object, "description", info->description);
  json_object_set_string_member(object, "kind", info->kind);
  json_object_set_string_member(object, "vulkan_version", info->vulkan_version);
  json_object_set_boolean_member(object, "usable", !info->problem);
  if (info->problem) {
    json_object_set_string_member(object, "problem", info->problem);
    return object;
  }
  json_object_set_string_member(object, "driver", info->driver);
  json_object_set_int_member(object, "memory_bytes", info->memory_bytes);
  json_object_set_boolean_member(object, "fp16", info->limits.fp16_storage);
  json_object_set_boolean_member(object, "fp16_arithmetic", info->limits.fp16_arithmetic);
  if (fragment) {
    json_object_set_string_member(object, "cooperative_matrix", fragment);
    json_object_set_int_member(object, "matrix_subgroup_size", info->limits.matrix_subgroup_size);
  }
  json_object_set_int_member(object, "subgroup_size", info->limits.subgroup_size);
  json_object_set_int_member(object, "shared_memory_bytes", info->limits.shared_memory_bytes);
  json_object_set_int_member(object, "registers", info->limits.registers);
  json_object_set_int_member(object, "max_binding_bytes", info->limits.max_binding_bytes);
  json_object_set_boolean_member(object, "cached_host_memory", info->caches_host_memory);
  if (info->quirk)
    json_object_set_string_member(object, "quirk", info->quirk);
  if (test_result)
    json_object_set_string_member(object, "self_test", test_result);
  return object;
}

static void describe_as_text(const XpuGpuInfo *info, const char *test_result)
{
  g_autofree char *fragment = describe_fragment(&info->limits);
  g_print("%s: %s (%s, Vulkan %s)\n", info->name, info->description, info->kind, info->vulkan_version);
  if (info->problem) {
    g_print("  cannot be used: %s\n", info->problem);
    return;
  }
  g_print("  driver                %s\n", info->driver);
  if (info->quirk)
    g_print("  quirk                 %s\n", info->quirk);
  g_print("  memory                %.1f GiB\n", (double)info->memory_bytes / (1 << 30));
  g_print("  largest binding       %.0f MiB\n", (double)info->limits.max_binding_bytes / (1 << 20));
  g_print("  host memory           %s\n", info->caches_host_memory ? "cached" : "uncached");
  g_print("  fp16 storage          %s\n", info->limits.fp16_storage ? "yes" : "no");
  g_print("  fp16 arithmetic       %s\n", info->limits.fp16_arithmetic ? "yes" : "no");
  g_print("  cooperative matrices  %s\n", fragment ? fragment : "no");
  if (fragment)
    g_print("  matrix subgroup size  %d\n", info->limits.matrix_subgroup_size);
  g_print("  subgroup size         %d\n", info->limits.subgroup_size);
  g_print("  registers             %d\n", info->limits.registers);
  g_print("  shared memory         %d KiB\n", info->limits.shared_memory_bytes / 1024);
  if (test_result)
    g_print("  self-test             %s\n", test_result);
}

static gboolean take_report_file(const char *option, const char *value, gpointer data, GError **error)
{
  g_free(report_file);
  report_file = g_strdup(value && *value ? value : "gst-xpu-report.json");
  return TRUE;
}

static gboolean run(const Options *options, GError **error)
{
  if (report_file && (graph_file || options->json)) {
    g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
                        "--report goes with neither --json nor --graph-file");
    return FALSE;
  }
  if (report_file)
    return write_report(report_file, error);
  if (graph_file && !self_tests) {
    g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, "--graph-file goes with --self-test");
    return FALSE;
  }
  g_autoptr(GArray) list = xpu_device_list(error);
  if (!list)
    return FALSE;
  g_autoptr(JsonArray) devices = json_array_new();
  GError *first_failure = NULL;
  guint usable = 0;
  for (guint i = 0; i < list->len; i++) {
    const XpuGpuInfo *info = &g_array_index(list, XpuGpuInfo, i);
    const char *test_result = NULL;
    usable += !info->problem;
    if (self_tests && !info->problem)
      test_result = self_test(info, first_failure ? NULL : &first_failure) ? "passed" : "failed";
    if (options->json)
      json_array_add_object_element(devices, describe_gpu(info, test_result));
    else
      describe_as_text(info, test_result);
  }
  JsonObject *object = options->json ? json_object_new() : NULL;
  if (object) {
    json_object_set_int_member(object, "version", 1);
    json_object_set_array_member(object, "devices", g_steal_pointer(&devices));
  }
  examine_engine(object, options, self_tests, first_failure ? NULL : &first_failure);
  examine_npu(object, self_tests, graph_file, first_failure ? NULL : &first_failure);
  if (object)
    print_json(object);
  if (first_failure) {
    g_propagate_error(error, first_failure);
    return FALSE;
  }
  return usable || xpu_fail(error, XPU_ERROR_DEVICE, "no device can be used");
}

const Command DOCTOR_COMMAND = {
    .name = "doctor",
    .summary = "Lists the devices, what each can do, and why one cannot be used",
    .takes_provider = TRUE,
    .reports = TRUE,
    .entries =
        (const GOptionEntry[]){
            {"self-test", 0, 0, G_OPTION_ARG_NONE, &self_tests,
             "Run a small network on each, and check the result"},
            {"graph-file", 0, 0, G_OPTION_ARG_FILENAME, &graph_file,
             "The NPU's self-test: a graph with an npu line", "FILE"},
            {"report", 0, G_OPTION_FLAG_OPTIONAL_ARG | G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK,
             take_report_file,
             "Test and time each, and write a file for a bug report, by default gst-xpu-report.json", "FILE"},
            {0},
        },
    .run = run,
};
