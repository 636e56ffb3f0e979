#include "monitor/entries.h"
#include "runtime/queue.h"
#include "runtime/sensors.h"

#include <math.h>

static const char *const COUNTER_NAMES[XPU_N_COUNTERS] = {
    [XPU_COUNT_ALLOCATIONS] = "allocations",
    [XPU_COUNT_IMPORTS] = "imports",
    [XPU_COUNT_SUBMISSIONS] = "submissions",
    [XPU_COUNT_COMPLETIONS] = "completions",
    [XPU_COUNT_COPIED_BYTES] = "copied-bytes",
    [XPU_COUNT_CACHE_MAINTENANCE_BYTES] = "cache-maintenance-bytes",
    [XPU_COUNT_LIVE_BYTES] = "live-bytes",
    [XPU_COUNT_PEAK_BYTES] = "peak-bytes",
    [XPU_COUNT_FAILURES] = "failures",
    [XPU_COUNT_CANCELLATIONS] = "cancellations",
    [XPU_COUNT_REJECTIONS] = "rejections",
    [XPU_COUNT_UPLOADED_BYTES] = "uploaded-bytes",
    [XPU_COUNT_DOWNLOADED_BYTES] = "downloaded-bytes",
    [XPU_COUNT_CPU_COPIED_BYTES] = "cpu-copied-bytes",
    [XPU_COUNT_FRAMES] = "frames",
    [XPU_COUNT_IMPORT_CACHE_HITS] = "import-cache-hits",
    [XPU_COUNT_EVICTIONS] = "evictions",
};

/* NaN when it is not known. */
static double peak_bandwidth(const XpuPeaks peaks[2])
{
  double most = MAX(peaks[0].bytes_per_second, peaks[1].bytes_per_second);
  return most > 0 ? most : NAN;
}

static void add_efficiency(GstStructure *entry, const double *recent, const XpuPeaks peaks[2])
{
  double seconds = recent[XPU_DEVICE_MODEL_NS] / XPU_SECOND, flops = 0, seconds_at_peak = 0;
  const double rates[] = {peaks[0].flops_per_second, peaks[1].flops_per_second,
                          MAX(peaks[0].int8_per_second, peaks[1].int8_per_second)};
  for (guint i = 0; i < G_N_ELEMENTS(rates); i++) {
    flops += recent[XPU_DEVICE_FLOPS + i];
    seconds_at_peak += recent[XPU_DEVICE_FLOPS + i] > 0 ? recent[XPU_DEVICE_FLOPS + i] / rates[i] : 0;
  }
  double peak =
      flops > 0 ? flops / seconds_at_peak : MAX(peaks[0].flops_per_second, peaks[1].flops_per_second);
  xpu_entry_real(entry, "flops-achieved", flops / seconds);
  xpu_entry_real(entry, "flops-peak", peak > 0 ? peak : NAN);
  xpu_entry_real(entry, "compute-efficiency", seconds_at_peak / seconds);
  xpu_entry_real(entry, "memory-efficiency",
                 recent[XPU_DEVICE_MODEL_BYTES] / seconds / peak_bandwidth(peaks));
}

void xpu_report_device(XpuReport *report, XpuDevice *device)
{
  const XpuGpuInfo *info = xpu_device_info(device);
  XpuRuntime *runtime = device->runtime;
  XpuPoolUsage usage = xpu_pool_usage(device->pool);
  XpuSensors sensors = xpu_sensors_read(info);
  double recent[XPU_N_DEVICE_SUMS];
  g_mutex_lock(&runtime->lock);
  gint64 span = xpu_tally_recent(&device->work, xpu_now(), report->settings.interval, recent);
  double busy = device->work.totals[XPU_DEVICE_BUSY_NS];
  const XpuPeaks peaks[2] = {device->peaks[0], device->peaks[1]};
  guint resets = GPOINTER_TO_UINT(g_hash_table_lookup(runtime->resets, device->member.name));
  g_mutex_unlock(&runtime->lock);

  GstStructure *entry = xpu_entry_add(&report->devices, "device", device->member.name);
  xpu_entry_text(entry, "kind", info->kind);
  xpu_entry_text(entry, "description", info->description);
  if (info->has_timestamps) {
    xpu_entry_count(entry, "busy-time", busy);
    /* A run counts when it ends, and may have begun before the interval. */
    xpu_entry_real(entry, "utilization", MIN(recent[XPU_DEVICE_BUSY_NS] / (double)span, 1));
  }
  xpu_entry_count(entry, "live-allocations", (double)usage.allocations);
  xpu_entry_count(entry, "bytes-in-use", (double)usage.bytes_in_use);
  xpu_entry_count(entry, "bytes-padding", (double)usage.bytes_padding);
  xpu_entry_count(entry, "bytes-reserved", (double)usage.bytes_reserved);
  add_efficiency(entry, recent, peaks);
  xpu_entry_real(entry, "clock-hz", sensors.clock_hz);
  xpu_entry_real(entry, "power-watts", sensors.power_watts);
  xpu_entry_real(entry, "temperature-celsius", sensors.temperature_celsius);
  xpu_entry_count(entry, "resets", resets);
}

static void add_latencies(GstStructure *entry, const double *recent)
{
  double runs = recent[XPU_MODEL_TIMED_RUNS];
  double output = recent[XPU_MODEL_OUTPUT_NS] / recent[XPU_MODEL_OUTPUTS];
  double on_device =
      (recent[XPU_MODEL_INPUT_NS] + recent[XPU_MODEL_COMPUTE_NS] + recent[XPU_MODEL_REDUCE_NS]) / runs;
  xpu_entry_count(entry, "input-latency", recent[XPU_MODEL_INPUT_NS] / runs);
  xpu_entry_count(entry, "compute-latency", recent[XPU_MODEL_COMPUTE_NS] / runs);
  xpu_entry_count(entry, "reduce-latency", recent[XPU_MODEL_REDUCE_NS] / runs);
  xpu_entry_count(entry, "output-latency", output);
  xpu_entry_count(entry, "total-latency", on_device + (isnan(output) ? 0 : output));
  xpu_entry_count(entry, "queue-latency", recent[XPU_MODEL_QUEUE_NS] / runs);
}

static void add_model_stats(GstStructure *entry, const XpuModel *model)
{
  const XpuLimits *limits = &xpu_device_info(model->device)->limits;
  const XpuModelStats *stats = &model->stats;
  xpu_entry_count(entry, "parameter-buffers", (double)stats->parameter_tensors);
  xpu_entry_count(entry, "parameter-elements", (double)stats->parameter_elements);
  xpu_entry_real(entry, "arena-efficiency", (double)stats->most_live_bytes / (double)model->arena_bytes);
  xpu_entry_count(entry, "dispatches", model->n_kernels);
  xpu_entry_count(entry, "dispatches-saved", stats->knows_savings ? (double)stats->dispatches_saved : NAN);
  xpu_entry_count(entry, "bytes-saved", stats->knows_savings ? (double)stats->bytes_saved : NAN);
  g_autoptr(GstStructure) fusion =
      gst_structure_new("fusion", "precision", G_TYPE_STRING, model->fp16 ? "fp16" : "fp32",
                        "cooperative-matrix", G_TYPE_BOOLEAN, stats->n_cooperative > 0, NULL);
  xpu_entry_count(fusion, "subgroup-size", limits->subgroup_size);
  xpu_entry_count(fusion, "max-workgroup-size", limits->max_workgroup_size);
  xpu_entry_count(fusion, "shared-memory-bytes", limits->shared_memory_bytes);
  xpu_entry_count(fusion, "alignment", (double)limits->binding_alignment);
  gst_structure_set(entry, "fusion", GST_TYPE_STRUCTURE, fusion, NULL);
}

static void add_session_stats(GstStructure *entry, XpuSession *session)
{
  const XpuProvider *provider = xpu_session_provider(session);
  XpuSessionFacts facts;
  xpu_entry_text(entry, "provider", provider->name);
  if (xpu_provider_is_cpu(provider) || !xpu_session_facts(session, &facts))
    return;
  xpu_entry_count(entry, "load-time", (double)facts.load_ns);
  xpu_entry_count(entry, "provider-nodes", facts.counts.on_provider);
  xpu_entry_count(entry, "cpu-nodes", facts.counts.on_cpu);
  xpu_entry_count(entry, "provider-parts", facts.counts.parts ? (double)facts.counts.parts : NAN);
}

void xpu_report_model(XpuReport *report, XpuSharedModel *shared)
{
  XpuDevice *device = shared->device;
  double recent[XPU_N_MODEL_SUMS];
  g_mutex_lock(&device->runtime->lock);
  g_autoptr(XpuModel) model =
      shared->compiled->len ? xpu_model_ref(xpu_model_current(shared->compiled->pdata[0])) : NULL;
  gint64 span = xpu_tally_recent(&shared->work, xpu_now(), report->settings.interval, recent);
  gint64 bytes = shared->workspace_bytes, load_ns = shared->load_ns;
  double bandwidth = peak_bandwidth(device->peaks);
  const XpuModel *busiest = NULL; /* the batch size that was sampled last */
  for (guint i = 0; i < shared->compiled->len; i++) {
    XpuModel *loaded = shared->compiled->pdata[i], *sized = xpu_model_current(loaded);
    bytes += xpu_model_weight_bytes(loaded) + (sized != loaded ? xpu_model_weight_bytes(sized) : 0);
    busiest = !busiest || sized->next_sample > busiest->next_sample ? sized : busiest;
  }
  g_autoptr(XpuModel) sampled = model ? xpu_model_ref((XpuModel *)busiest) : NULL;
  g_autofree gint64 *sample = g_new0(gint64, sampled ? sampled->n_kernels + 1 : 1);
  for (guint i = 0; sampled && i < sampled->n_kernels; i++)
    sample[i] = sampled->kernels[i].sampled_ns;
  g_mutex_unlock(&device->runtime->lock);
  if (!model)
    return;

  GstStructure *entry = xpu_entry_add(&report->models, "model", shared->member.name);
  xpu_entry_text(entry, "device", xpu_model_device_name(model));
  add_latencies(entry, recent);
  xpu_entry_real(entry, "operations-per-second", recent[XPU_MODEL_FRAMES] * XPU_SECOND / (double)span);
  xpu_entry_real(entry, "batch-size", recent[XPU_MODEL_FRAMES] / recent[XPU_MODEL_RUNS]);
  xpu_entry_real(entry, "batch-fill", recent[XPU_MODEL_FRAMES] / recent[XPU_MODEL_CAPACITY]);
  xpu_entry_count(entry, "load-time", (double)load_ns);
  xpu_entry_count(entry, "total-bytes", (double)bytes);
  if (model->session) {
    add_session_stats(entry, model->session);
    return;
  }
  xpu_entry_real(entry, "bandwidth-utilization",
                 recent[XPU_MODEL_BYTES] * XPU_SECOND / recent[XPU_MODEL_COMPUTE_NS] / bandwidth);
  add_model_stats(entry, model);
  xpu_report_sampled_kernels(report, sampled, sample);
  xpu_suggest_for_model(report, model, recent);
}

void xpu_report_stream(XpuReport *report, XpuStream *stream)
{
  static const char *const SKIPS[XPU_N_SKIPS] = {"skipped-interval", "skipped-busy", "skipped-late",
                                                 "skipped-flushed", "skipped-still"};
  static const char *const DOUBTS[XPU_N_DOUBTS] = {"frames-truncated", "frames-not-finite", "frames-hidden"};
  double recent[XPU_N_STREAM_SUMS];
  g_mutex_lock(&stream->runtime->lock);
  gint64 now = xpu_now(), span = xpu_tally_recent(&stream->results, now, report->settings.interval, recent);
  double frames = stream->results.totals[XPU_STREAM_FRAMES];
  const XpuStream seen = *stream;
  g_mutex_unlock(&stream->runtime->lock);

  GstStructure *entry = xpu_entry_add(&report->streams, "stream", seen.member.name);
  xpu_entry_text(entry, "model", seen.model);
  xpu_entry_text(entry, "device", seen.device);
  xpu_entry_count(entry, "frames-in", (double)seen.frames_in);
  xpu_entry_count(entry, "frames", frames);
  for (int i = 0; i < XPU_N_SKIPS; i++)
    xpu_entry_count(entry, SKIPS[i], (double)seen.skipped[i]);
  for (int i = 0; i < XPU_N_DOUBTS; i++)
    xpu_entry_count(entry, DOUBTS[i], (double)seen.doubts[i]);
  xpu_entry_real(entry, "frames-per-second", recent[XPU_STREAM_FRAMES] * XPU_SECOND / (double)span);
  xpu_entry_count(entry, "latency-p50", xpu_buckets_percentile(recent + XPU_STREAM_LATENCIES, 0.5));
  xpu_entry_count(entry, "latency-p99", xpu_buckets_percentile(recent + XPU_STREAM_LATENCIES, 0.99));
  xpu_entry_count(entry, "lag", seen.lag < 0 ? NAN : (double)seen.lag);
  xpu_entry_count(entry, "last-frame-age", seen.last_arrival ? (double)(now - seen.last_arrival) : NAN);
  xpu_entry_text(entry, "memory-path", seen.in.path);
  xpu_entry_text(entry, "output-memory-path", seen.out.path);
  xpu_entry_count(entry, "copies", (double)seen.copies);
  xpu_entry_text(entry, "copy-reason", seen.last_copy.reason);
  xpu_suggest_for_stream(report, &seen);
}

GstStructure *xpu_report_new(XpuRuntime *runtime)
{
  g_autoptr(GPtrArray) devices =
      xpu_members_copy(runtime, runtime->devices, (GDestroyNotify)xpu_device_unref);
  g_autoptr(GPtrArray) models =
      xpu_members_copy(runtime, runtime->models, (GDestroyNotify)xpu_shared_model_unref);
  g_autoptr(GPtrArray) streams =
      xpu_members_copy(runtime, runtime->streams, (GDestroyNotify)xpu_stream_unref);
  XpuReport report = {xpu_runtime_settings(runtime)};
  const struct {
    const char *name;
    GValue *array;
  } arrays[] = {
      {"devices", &report.devices}, {"models", &report.models},           {"streams", &report.streams},
      {"kernels", &report.kernels}, {"suggestions", &report.suggestions}, {"zones", &report.zones},
      {"lines", &report.lines}};
  for (guint i = 0; i < G_N_ELEMENTS(arrays); i++)
    g_value_init(arrays[i].array, GST_TYPE_ARRAY);
  for (guint i = 0; i < devices->len; i++)
    xpu_queue_poll(((XpuDevice *)devices->pdata[i])->queue);

  guint64 counters[XPU_N_COUNTERS];
  g_mutex_lock(&runtime->lock);
  memcpy(counters, runtime->counters, sizeof counters);
  g_mutex_unlock(&runtime->lock);
  GstStructure *stats = gst_structure_new("xpu-stats", "version", G_TYPE_UINT64, (guint64)1, NULL);
  for (int i = 0; i < XPU_N_COUNTERS; i++)
    gst_structure_set(stats, COUNTER_NAMES[i], G_TYPE_UINT64, counters[i], NULL);
  for (guint i = 0; i < devices->len; i++) {
    xpu_report_active_kernels(&report, devices->pdata[i]);
    xpu_report_device(&report, devices->pdata[i]);
  }
  xpu_report_npu(&report, devices);
  xpu_report_providers(&report, runtime);
  for (guint i = 0; i < models->len; i++)
    xpu_report_model(&report, models->pdata[i]);
  for (guint i = 0; i < streams->len; i++)
    xpu_report_stream(&report, streams->pdata[i]);
  xpu_report_zones(&report, runtime);
  for (guint i = 0; i < G_N_ELEMENTS(arrays); i++)
    gst_structure_take_value(stats, arrays[i].name, arrays[i].array);
  return stats;
}
