#include "sizing.h"

#include "model/measure.h"
#include "model/peaks.h"

#include <math.h>

static gboolean profiles;

typedef struct {
  XpuModel *model;
  double load_ms;
  XpuTiming timing;
  XpuPeaks peaks;
  double *kernel_ms; /* NULL without --profile */
} Report;

static XpuModel *load(const Options *options, GError **error)
{
  g_autoptr(XpuNetwork) network = open_sized(options, error);
  return network ? compile_network(network, options, error) : NULL;
}

/* A model that overflows fp16 runs in fp32, so that is what is timed. @model keeps the result. */
static XpuModel *find_running_model(XpuModel *model, GError **error)
{
  g_autoptr(XpuWorkspace) workspace = xpu_workspace_new(model, error);
  if (!workspace || !xpu_workspace_write_noise(workspace, error))
    return NULL;
  g_autoptr(XpuGraph) graph = xpu_graph_new(model->device);
  xpu_graph_add_model(graph, model, workspace->views, FALSE);
  return xpu_graph_run(graph, error) ? xpu_model_current(model) : NULL;
}

/* A time or a rate is 0 where the device's clock did not give it. */
static double measured(double value)
{
  return value > 0 ? value : NAN;
}

/* The roofline: the kernel's arithmetic or its memory traffic at the peak rate, but no less than a dispatch.
 */
static double floor_ms(const XpuModelKernel *kernel, const XpuPeaks *peaks)
{
  double rate = kernel->in_bytes ? peaks->int8_per_second : peaks->flops_per_second;
  double seconds = MAX(kernel->flops / rate, (double)kernel->bytes / peaks->bytes_per_second);
  return isfinite(seconds) ? MAX(seconds * 1e3, peaks->dispatch_ms) : NAN;
}

static void add_profile(JsonObject *object, const Report *report)
{
  JsonArray *kernels = json_array_new();
  for (guint i = 0; i < report->model->n_kernels; i++) {
    const XpuModelKernel *kernel = &report->model->kernels[i];
    JsonObject *entry = json_object_new();
    json_object_set_string_member(entry, "name", kernel->name);
    json_object_set_string_member(entry, "description", kernel->variant);
    json_object_set_int_member(entry, "level", kernel->level);
    json_object_set_double_member(entry, "flops", kernel->flops);
    json_object_set_int_member(entry, "bytes", kernel->bytes);
    json_object_set_double_member(entry, "median_ms", measured(report->kernel_ms[i]));
    json_object_set_double_member(entry, "floor_ms", floor_ms(kernel, &report->peaks));
    json_array_add_object_element(kernels, entry);
  }
  json_object_set_double_member(object, "peak_flops_per_second", measured(report->peaks.flops_per_second));
  json_object_set_double_member(object, "peak_bytes_per_second", measured(report->peaks.bytes_per_second));
  json_object_set_array_member(object, "kernels", kernels);
}

static void add_kernel_facts(JsonObject *object, const XpuModel *model)
{
  json_object_set_int_member(object, "dispatches", model->n_kernels);
  json_object_set_int_member(object, "cooperative_dispatches", model->stats.n_cooperative);
  json_object_set_int_member(object, "tuned_dispatches", model->stats.n_tuned);
  json_object_set_int_member(object, "levels", model->n_levels);
  json_object_set_int_member(object, "arena_bytes", model->arena_bytes);
  json_object_set_int_member(object, "most_live_bytes", model->stats.most_live_bytes);
}

static void report_json(const Report *report)
{
  const XpuModel *model = report->model;
  JsonObject *object = json_object_new();
  json_object_set_int_member(object, "version", 1);
  json_object_set_string_member(object, "device", xpu_model_device_name(model));
  json_object_set_string_member(object, "precision", xpu_model_precision_name(model));
  json_object_set_double_member(object, "median_ms", report->timing.median_ms);
  json_object_set_double_member(object, "min_ms", report->timing.min_ms);
  json_object_set_double_member(object, "p90_ms", report->timing.p90_ms);
  json_object_set_int_member(object, "runs", report->timing.runs);
  json_object_set_double_member(object, "load_ms", report->load_ms);
  json_object_set_double_member(object, "flops", model->stats.flops);
  json_object_set_int_member(object, "weight_bytes", xpu_model_weight_bytes(model));
  add_session_facts(object, model);
  if (!model->session)
    add_kernel_facts(object, model);
  if (report->kernel_ms)
    add_profile(object, report);
  print_json(object);
}

static void print_cell(int width, int decimals, double value)
{
  if (isfinite(value))
    g_print(" %*.*f", width, decimals, value);
  else
    g_print(" %*s", width, "-");
}

static void describe_session(const Report *report)
{
  g_autofree char *places = xpu_session_describe(report->model->session);
  g_print("device      %s: ONNX Runtime %s\n", xpu_model_device_name(report->model), xpu_provider_version());
  g_print("load        %.0f ms\n", report->load_ms);
  g_print("nodes       %s\n", places);
}

static void describe_kernels(const Report *report)
{
  const XpuModel *model = report->model;
  const XpuGpuInfo *info = xpu_device_info(model->device);
  g_print("device      %s: %s, in %s\n", info->name, info->description, model->fp16 ? "fp16" : "fp32");
  g_print("load        %.0f ms\n", report->load_ms);
  g_print("dispatches  %u in %u levels, %u of them on cooperative matrices, %u tuned\n", model->n_kernels,
          model->n_levels, model->stats.n_cooperative, model->stats.n_tuned);
  g_print("memory      %.1f MB of weights, %.1f MB of arena for at most %.1f MB of live tensors\n",
          (double)model->weights->size / 1e6, (double)model->arena_bytes / 1e6,
          (double)model->stats.most_live_bytes / 1e6);
}

static void report_text(const Report *report)
{
  const XpuModel *model = report->model;
  (model->session ? describe_session : describe_kernels)(report);
  g_print("median      %.3f ms over %u runs (fastest %.3f, 90th percentile %.3f), %.0f GFLOP/s\n",
          report->timing.median_ms, report->timing.runs, report->timing.min_ms, report->timing.p90_ms,
          model->stats.flops / report->timing.median_ms / 1e6);
  if (!report->kernel_ms)
    return;
  if (report->peaks.flops_per_second > 0)
    g_print("peaks       %.0f GFLOP/s, %.0f GB/s, %.1f us for a dispatch\n\n",
            report->peaks.flops_per_second / 1e9, report->peaks.bytes_per_second / 1e9,
            report->peaks.dispatch_ms * 1e3);
  else
    g_print("peaks       not measured, since the device's clock gave no times\n\n");
  g_print("level        us  floor us  GFLOP/s    GB/s  kernel\n");
  for (guint i = 0; i < model->n_kernels; i++) {
    const XpuModelKernel *kernel = &model->kernels[i];
    double ms = measured(report->kernel_ms[i]);
    g_print("%5d", kernel->level);
    print_cell(9, 1, ms * 1e3);
    print_cell(9, 1, floor_ms(kernel, &report->peaks) * 1e3);
    print_cell(8, 0, kernel->flops / ms / 1e6);
    print_cell(7, 0, (double)kernel->bytes / ms / 1e6);
    g_print("  %s: %s\n", kernel->name, kernel->variant);
  }
}

static gboolean run(const Options *given, GError **error)
{
  Options own = *given;
  const Options *options = &own;
  if (profiles && own.provider && own.provider->is_optional) /* Only Vulkan has kernels to profile. */
    own.provider = NULL;
  gint64 start = g_get_monotonic_time();
  g_autoptr(XpuModel) loaded = load(options, error);
  double load_ms = (double)(g_get_monotonic_time() - start) / 1e3;
  XpuModel *model = loaded ? find_running_model(loaded, error) : NULL;
  Report report = {model, load_ms};
  if (!model || !xpu_measure_model(model, &report.timing, error))
    return FALSE;
  g_autofree double *kernel_ms = profiles ? xpu_measure_kernels(model, NULL, error) : NULL;
  if (profiles && (!kernel_ms || !xpu_measure_peaks(model->device, model->fp16, &report.peaks, error)))
    return FALSE;
  report.kernel_ms = kernel_ms;
  (options->json ? report_json : report_text)(&report);
  return TRUE;
}

const Command BENCH_COMMAND = {
    .name = "bench",
    .summary = "Times a model on random data that is already on the device",
    .takes_model = TRUE,
    .takes_provider = TRUE,
    .reports = TRUE,
    .shared_entries = SIZING_ENTRIES,
    .entries =
        (const GOptionEntry[]){
            {"profile", 0, 0, G_OPTION_ARG_NONE, &profiles, "List each kernel against its roofline"},
            {0},
        },
    .run = run,
};
