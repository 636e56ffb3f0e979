/* The file that an owner attaches to a bug report.
 *
 * It is made public, so each field is chosen here, and none holds a name, a path, a serial number or the text
 * of a variable. It is saved before each stage, since the drivers that most need a report crash or hang. */
#include "doctor.h"

#include "base/error.h"
#include "base/switches.h"
#include "model/family-check.h"
#include "model/measure.h"
#include "model/trial.h"
#include "ort/library.h"
#include "selftest.h"

#include <errno.h>
#include <gst/gst.h>
#include <math.h>
#include <stdio.h>
#include <sys/utsname.h>

enum { REPORT_VERSION = 1 };

typedef struct {
  const char *path;
  JsonObject *root;
  GError *failure; /* the first, of a device */
} Report;

static gboolean save(const Report *report, GError **error)
{
  g_autofree char *text = format_json(report->root, TRUE);
  FILE *file = fopen(report->path, "we");
  gboolean is_written = file && fprintf(file, "%s\n", text) > 0;
  if (file && fclose(file) != 0)
    is_written = FALSE;
  return is_written ||
         xpu_fail(error, XPU_ERROR_INVALID, "%s cannot be written: %s", report->path, g_strerror(errno));
}

/* A pipe cannot take back what it was given, so it gets only the end result. */
static gboolean save_draft(const Report *report, GError **error)
{
  gboolean is_special = g_file_test(report->path, G_FILE_TEST_EXISTS) &&
                        !g_file_test(report->path, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR);
  return is_special || save(report, error);
}

static JsonObject *add_object(JsonObject *parent, const char *name)
{
  JsonObject *object = json_object_new();
  json_object_set_object_member(parent, name, object);
  return object;
}

static JsonArray *add_array(JsonObject *parent, const char *name)
{
  JsonArray *array = json_array_new();
  json_object_set_array_member(parent, name, array);
  return array;
}

static void describe_software(JsonObject *root)
{
  g_autofree char *gstreamer = gst_version_string();
  struct utsname system;
  json_object_set_int_member(root, "version", REPORT_VERSION);
  json_object_set_string_member(root, "gst_xpu_version", XPU_VERSION);
  json_object_set_string_member(root, "gstreamer_version", gstreamer);
  if (uname(&system) == 0) {
    /* Whoever builds a kernel may put any name after its numbers. */
    system.release[strspn(system.release, "0123456789.")] = '\0';
    json_object_set_string_member(root, "linux_version", system.release);
    json_object_set_string_member(root, "architecture", system.machine);
  }
  guint count;
  const GDebugKey *switches = xpu_switch_names(&count);
  JsonArray *disabled = add_array(root, "disabled");
  for (guint i = 0; i < count; i++)
    if (xpu_switched_off(switches[i].value))
      json_array_add_string_element(disabled, switches[i].key);
}

/* Why an NPU cannot be used is left out, since that names files. */
static void describe_npu(JsonObject *root)
{
  XpuNpuInfo info;
  g_autoptr(GError) problem = NULL;
  g_autoptr(XpuNpu) npu = xpu_npu_open(&info, &problem);
  if (!info.description)
    return;
  JsonObject *object = add_object(root, "npu");
  json_object_set_string_member(object, "description", info.description);
  json_object_set_boolean_member(object, "usable", npu != NULL);
}

/* Its path is left out too. */
static void describe_engine(JsonObject *root)
{
  XpuNpuHardware hardware;
  const XpuOrt *ort = xpu_ort_load(NULL);
  if (ort)
    json_object_set_string_member(root, "onnxruntime_version", ort->version);
  if (xpu_npu_hardware_find(&hardware))
    json_object_set_string_member(root, "npu_vendor", hardware.vendor->name);
}

static void add_limits(JsonObject *object, const XpuGpuInfo *info)
{
  json_object_set_int_member(object, "compute_units", info->limits.compute_units);
  json_object_set_int_member(object, "max_workgroup_size", info->limits.max_workgroup_size);
  json_object_set_int_member(object, "max_workgroups", info->limits.max_workgroups);
  json_object_set_int_member(object, "max_bindings", info->limits.max_bindings);
  json_object_set_int_member(object, "binding_alignment", info->limits.binding_alignment);
  json_object_set_boolean_member(object, "shuffles", info->limits.shuffles);
  json_object_set_boolean_member(object, "timestamps", info->has_timestamps);
  json_object_set_boolean_member(object, "imports_dma_bufs", info->imports_dma_bufs);
  json_object_set_boolean_member(object, "imports_tiled_dma_bufs", info->imports_images);
  json_object_set_boolean_member(object, "imports_host_memory", info->host_import_alignment > 0);
}

static gboolean test_fp32(XpuDevice *device, JsonObject *result, GError **error)
{
  return xpu_self_test(device, XPU_PRECISION_FP32, error);
}

static gboolean test_fp16(XpuDevice *device, JsonObject *result, GError **error)
{
  return xpu_self_test(device, XPU_PRECISION_FP16, error);
}

static void add_kernels(JsonArray *kernels, const XpuModel *model, const double *times)
{
  for (guint i = 0; i < model->n_kernels; i++) {
    JsonObject *entry = json_object_new();
    json_object_set_string_member(entry, "description", model->kernels[i].variant);
    json_object_set_int_member(entry, "spills",
                               xpu_gpu_pipeline_info(model->kernels[i].kernel->pipeline)->spills);
    json_object_set_double_member(entry, "median_ms", times && times[i] > 0 ? times[i] : NAN);
    json_array_add_object_element(kernels, entry);
  }
}

/* The same few layers on every device, so that reports can be compared: to change them is a new version. */
static gboolean benchmark(XpuDevice *device, JsonObject *result, GError **error)
{
  enum { CHANNELS = 64, SIDE = 48 };
  g_autoptr(GRand) random = g_rand_new_with_seed(0);
  g_autoptr(XpuIr) ir = xpu_ir_new();
  XpuNode *x = xpu_build_input(ir, "x", XPU_TYPE_FLOAT32, &XPU_SHAPE(1, 3, SIDE, SIDE));
  const gint64 groups[] = {1, 1, CHANNELS};
  for (guint i = 0; i < G_N_ELEMENTS(groups); i++)
    x = xpu_build_with_number(ir, XPU_OP_MAX, xpu_build_random_conv(ir, random, x, CHANNELS, groups[i]), 0);
  xpu_ir_add_output(ir, "y", x);
  gint64 start = xpu_now();
  g_autoptr(XpuModel) model = xpu_model_new(device, ir, &(XpuModelOptions){0}, error);
  json_object_set_double_member(result, "load_ms", (double)(xpu_now() - start) / XPU_MILLISECOND);
  XpuTiming timing;
  if (!model || !xpu_measure_model(model, &timing, error))
    return FALSE;
  json_object_set_string_member(result, "precision", model->fp16 ? "fp16" : "fp32");
  json_object_set_double_member(result, "flops", model->stats.flops);
  json_object_set_double_member(result, "median_ms", timing.median_ms);
  json_object_set_double_member(result, "p90_ms", timing.p90_ms);
  gboolean profiles = xpu_device_info(device)->has_timestamps;
  g_autofree double *times = profiles ? xpu_measure_kernels(model, NULL, error) : NULL;
  add_kernels(add_array(result, "kernels"), model, times);
  return times || !profiles;
}

static const struct {
  const char *name;
  gboolean (*run)(XpuDevice *device, JsonObject *result, GError **error);
  gboolean needs_fp16;
} STAGES[] = {{"self_test_fp32", test_fp32}, {"self_test_fp16", test_fp16, TRUE}, {"benchmark", benchmark}};

static void note_failure(Report *report, JsonObject *object, const GError *failure)
{
  g_autofree char *message = g_utf8_make_valid(failure->message, -1);
  json_object_set_string_member(object, "failure", message);
  if (!report->failure)
    report->failure = g_error_copy(failure);
}

/* A family has a verdict once a model has used it, here or in an earlier process. */
static void add_verdicts(JsonObject *families, const XpuDevice *device)
{
  g_autoptr(GArray) verdicts = xpu_families_list_verdicts(device);
  for (guint i = 0; i < verdicts->len; i++) {
    const XpuFamilyVerdict *row = &g_array_index(verdicts, XpuFamilyVerdict, i);
    json_object_set_string_member(families, row->name, row->verdict_name);
  }
}

/* Each stage opens the device for itself, so one that loses it does not fail the rest. */
static gboolean examine_gpu(Report *report, const XpuGpuInfo *info, JsonObject *object, GError **error)
{
  for (guint i = 0; i < G_N_ELEMENTS(STAGES); i++) {
    if (STAGES[i].needs_fp16 && !info->limits.fp16_storage)
      continue;
    JsonObject *result = add_object(object, STAGES[i].name);
    json_object_set_string_member(result, "status", "unfinished");
    if (!save_draft(report, error))
      return FALSE;
    g_autoptr(GError) failure = NULL;
    g_autoptr(XpuDevice) device = xpu_device_open(info->name, &failure);
    gboolean passed = device && STAGES[i].run(device, result, &failure);
    json_object_set_string_member(result, "status", passed ? "passed" : "failed");
    if (!passed)
      note_failure(report, result, failure);
    if (device)
      add_verdicts(add_object(object, "kernel_families"), device);
  }
  return TRUE;
}

static gboolean examine_gpus(Report *report, GError **error)
{
  g_autoptr(GError) failure = NULL;
  g_autoptr(GArray) list = xpu_device_list(&failure);
  JsonArray *devices = add_array(report->root, "devices");
  guint n_usable = 0;
  for (guint i = 0; list && i < list->len; i++) {
    const XpuGpuInfo *info = &g_array_index(list, XpuGpuInfo, i);
    json_array_add_object_element(devices, describe_gpu(info, NULL));
    if (!info->problem)
      add_limits(json_array_get_object_element(devices, i), info);
    n_usable += !info->problem;
  }
  if (list && !n_usable)
    xpu_fail(&failure, XPU_ERROR_DEVICE, "no device can be used");
  if (failure)
    note_failure(report, report->root, failure);
  for (guint i = 0; list && i < list->len; i++) {
    const XpuGpuInfo *info = &g_array_index(list, XpuGpuInfo, i);
    if (!info->problem && !examine_gpu(report, info, json_array_get_object_element(devices, i), error))
      return FALSE;
  }
  return TRUE;
}

gboolean write_report(const char *path, GError **error)
{
  g_autoptr(JsonObject) root = json_object_new();
  Report report = {path, root};
  describe_software(root);
  json_object_set_boolean_member(root, "complete", FALSE);
  gboolean is_saved =
      save_draft(&report, error) && examine_gpus(&report, error) && save_draft(&report, error);
  g_autoptr(GError) failure = report.failure;
  if (!is_saved)
    return FALSE;
  describe_npu(root);
  describe_engine(root);
  json_object_set_boolean_member(root, "complete", TRUE);
  if (!save(&report, error))
    return FALSE;
  g_printerr("The report is in %s.\n", path);
  return !failure || xpu_fail(error, failure->code, "%s", failure->message);
}
