#include "monitor/formats.h"

/* A name that ends in _total is a counter. One that has _seconds is from nanoseconds. */
typedef struct {
  const char *field; /* NULL for the number 1, which carries the labels */
  const char *name, *help;
  const char *labels; /* further fields to take as labels, or with '=' a label as it is */
} Metric;

static const Metric RUNTIME[] = {
    {"allocations", "allocations_total", "Buffers created or imported."},
    {"imports", "imports_total", "Buffers imported from another device or process."},
    {"import-cache-hits", "import_cache_hits_total", "Uses of a buffer that was already imported."},
    {"submissions", "submissions_total", "Submissions admitted."},
    {"completions", "completions_total", "Submissions that ended in any way."},
    {"failures", "failures_total", "Submissions that failed."},
    {"cancellations", "cancellations_total", "Submissions that were cancelled."},
    {"rejections", "rejections_total", "Submits that were refused."},
    {"evictions", "evictions_total", "Idle models unloaded to keep the memory budget."},
    {"frames", "frames_total", "Frames that got a result."},
    {"copied-bytes", "copied_bytes_total", "Bytes of the copy nodes that ran."},
    {"cache-maintenance-bytes", "cache_maintenance_bytes_total",
     "Bytes of buffers flushed for or after an NPU."},
    {"uploaded-bytes", "uploaded_bytes_total", "Bytes of frames brought to a device."},
    {"downloaded-bytes", "downloaded_bytes_total", "Bytes of frames brought from a device."},
    {"cpu-copied-bytes", "cpu_copied_bytes_total", "Bytes of frames copied by the CPU."},
    {"live-bytes", "live_bytes", "Bytes of the buffers that exist."},
    {"peak-bytes", "peak_bytes", "The most that live bytes have been."},
    {0},
};

static const Metric DEVICES[] = {
    {NULL, "device_info", "What the device is.", "kind description"},
    {"busy-time", "device_busy_seconds_total", "Time that the device spent on this runtime's work."},
    {"utilization", "device_utilization_ratio", "The part of the last interval that it was busy."},
    {"live-allocations", "device_live_allocations", "Buffers in its pool."},
    {"bytes-in-use", "device_in_use_bytes", "Bytes that those buffers asked for."},
    {"bytes-padding", "device_padding_bytes", "Bytes that rounding added to them."},
    {"bytes-reserved", "device_reserved_bytes", "Bytes that the pool has from the driver."},
    {"flops-achieved", "device_achieved_flops", "Operations a second while models ran."},
    {"flops-peak", "device_peak_flops", "Operations a second of arithmetic alone, as measured."},
    {"compute-efficiency", "device_compute_efficiency_ratio", "Achieved over peak operations."},
    {"memory-efficiency", "device_memory_efficiency_ratio",
     "Modelled traffic over the measured peak bandwidth."},
    {"clock-hz", "device_clock_hertz", "The shader clock."},
    {"power-watts", "device_power_watts", "Power drawn."},
    {"temperature-celsius", "device_temperature_celsius", "Temperature."},
    {"resets", "device_resets_total", "Times that the device was lost."},
    {0},
};

static const Metric MODELS[] = {
    {NULL, "model_info", "How the model was compiled.",
     "precision cooperative-matrix subgroup-size max-workgroup-size shared-memory-bytes alignment"},
    {"input-latency", "model_stage_latency_seconds", "Mean time in each stage.", "stage=\"input\""},
    {"compute-latency", "model_stage_latency_seconds", NULL, "stage=\"compute\""},
    {"reduce-latency", "model_stage_latency_seconds", NULL, "stage=\"reduce\""},
    {"output-latency", "model_stage_latency_seconds", NULL, "stage=\"output\""},
    {"total-latency", "model_latency_seconds", "The sum of the stages."},
    {"queue-latency", "model_queue_latency_seconds",
     "Mean time from a frame's arrival to its start on the device."},
    {"operations-per-second", "model_operations_per_second", "Inferences completed."},
    {"batch-size", "model_batch_frames", "Mean frames in a batch."},
    {"batch-fill", "model_batch_fill_ratio", "Frames over the room that their batches had."},
    {"load-time", "model_load_seconds", "Time taken to compile it."},
    {"provider-nodes", "model_provider_nodes", "Nodes that ONNX Runtime's provider runs."},
    {"cpu-nodes", "model_cpu_nodes", "Nodes that the provider leaves to the CPU."},
    {"provider-parts", "model_provider_parts", "Parts that the provider's nodes fall into."},
    {"parameter-buffers", "model_parameter_buffers", "Constant tensors."},
    {"parameter-elements", "model_parameter_elements", "Elements of those tensors."},
    {"total-bytes", "model_memory_bytes", "Weights and arenas."},
    {"arena-efficiency", "model_arena_efficiency_ratio", "The most live tensor bytes over the arena's size."},
    {"bandwidth-utilization", "model_bandwidth_utilization_ratio",
     "Modelled traffic over the measured peak bandwidth."},
    {"dispatches", "model_dispatches", "Kernels in one run."},
    {"dispatches-saved", "model_saved_dispatches", "Kernels that fusion removed."},
    {"bytes-saved", "model_saved_bytes", "Modelled traffic that fusion removed from one run."},
    {0},
};

static const Metric STREAMS[] = {
    {NULL, "stream_info", "The stream's model, and how its frames travel.",
     "model device memory-path output-memory-path copy-reason"},
    {"frames-in", "stream_received_frames_total", "Frames that arrived."},
    {"frames", "stream_frames_total", "Frames that were worked on."},
    {"skipped-interval", "stream_skipped_frames_total", "Frames that got no result.", "reason=\"interval\""},
    {"skipped-busy", "stream_skipped_frames_total", NULL, "reason=\"busy\""},
    {"skipped-late", "stream_skipped_frames_total", NULL, "reason=\"late\""},
    {"skipped-flushed", "stream_skipped_frames_total", NULL, "reason=\"flushed\""},
    {"skipped-still", "stream_skipped_frames_total", NULL, "reason=\"still\""},
    {"frames-truncated", "stream_truncated_frames_total", "Frames with more objects than the limit."},
    {"frames-not-finite", "stream_not_finite_frames_total",
     "Frames for which the model's output was not finite."},
    {"frames-hidden", "stream_hidden_frames_total",
     "Frames that were hidden whole, since no detector vouched for them."},
    {"copies", "stream_copies_total", "Copies of its frames, in and out."},
    {"frames-per-second", "stream_frames_per_second", "Frames worked on in the last interval."},
    {"latency-p50", "stream_latency_p50_seconds", "Median time from a frame's arrival to its push."},
    {"latency-p99", "stream_latency_p99_seconds", "The 99th percentile of that time."},
    {"lag", "stream_lag_seconds", "How far a live stream is behind the clock when its frames leave."},
    {"last-frame-age", "stream_last_frame_age_seconds", "Time since the last frame arrived."},
    {0},
};

static const Metric KERNELS[] = {
    {"duration", "kernel_duration_seconds", "The costliest kernels of each model, when last sampled."},
    {0},
};

static const Metric SUGGESTIONS[] = {{NULL, "suggestion_info", "Advice that holds now.", "advice"}, {0}};

static const Metric ZONES[] = {{"objects", "zone_objects", "Objects that are in the zone now."}, {0}};

static const Metric LINES[] = {
    {"crossings-left", "line_crossings_total", "Objects that have crossed the line.", "direction=\"left\""},
    {"crossings-right", "line_crossings_total", NULL, "direction=\"right\""},
    {0},
};

static const struct {
  const char *array;
  const char *name_label, *labels;
  const Metric *metrics;
} GROUPS[] = {
    {NULL, NULL, NULL, RUNTIME},
    {"devices", "device", NULL, DEVICES},
    {"models", "model", "device", MODELS},
    {"streams", "stream", NULL, STREAMS},
    {"kernels", "kernel", "model device", KERNELS},
    {"suggestions", "suggestion", "subject", SUGGESTIONS},
    {"zones", "zone", "stream", ZONES},
    {"lines", "line", "stream", LINES},
};

static void append_label(GString *labels, const char *name, const GValue *value)
{
  g_autofree char *text =
      G_VALUE_HOLDS_STRING(value) ? g_value_dup_string(value) : gst_value_serialize(value);
  g_autofree char *key = g_strdelimit(g_strdup(name), "-", '_');
  g_string_append_printf(labels, ",%s=\"", key);
  for (const char *c = text; *c; c++) {
    if (strchr("\\\"\n", *c))
      g_string_append_c(labels, '\\');
    g_string_append_c(labels, *c == '\n' ? 'n' : *c);
  }
  g_string_append_c(labels, '"');
}

static void append_labels(GString *labels, const GstStructure *entry, const char *names)
{
  if (names && strchr(names, '=')) {
    g_string_append_printf(labels, ",%s", names);
    return;
  }
  const GValue *fusion = gst_structure_get_value(entry, "fusion");
  g_auto(GStrv) fields = g_strsplit(names ? names : "", " ", -1);
  for (char **field = fields; *field; field++) {
    const GValue *value = gst_structure_get_value(entry, *field);
    value = !value && fusion ? gst_structure_get_value(gst_value_get_structure(fusion), *field) : value;
    if (value)
      append_label(labels, *field, value);
  }
}

static void append_sample(GString *text, const Metric *metric, const GString *labels, const GValue *value)
{
  char number[G_ASCII_DTOSTR_BUF_SIZE] = "1";
  if (value && G_VALUE_HOLDS_DOUBLE(value))
    g_ascii_formatd(number, sizeof number, "%.9g", g_value_get_double(value));
  else if (value && strstr(metric->name, "_seconds"))
    g_ascii_formatd(number, sizeof number, "%.9f", (double)g_value_get_uint64(value) / GST_SECOND);
  else if (value)
    g_snprintf(number, sizeof number, "%" G_GUINT64_FORMAT, g_value_get_uint64(value));
  if (labels->len)
    g_string_append_printf(text, "xpu_%s{%s} %s\n", metric->name, labels->str + 1, number);
  else
    g_string_append_printf(text, "xpu_%s %s\n", metric->name, number);
}

char *xpu_report_to_metrics(const GstStructure *report)
{
  GString *text = g_string_new(NULL);
  g_autoptr(GString) labels = g_string_new(NULL);
  for (guint group = 0; group < G_N_ELEMENTS(GROUPS); group++) {
    const GValue *array = GROUPS[group].array ? gst_structure_get_value(report, GROUPS[group].array) : NULL;
    for (const Metric *metric = GROUPS[group].metrics; metric->name; metric++) {
      if (metric->help)
        g_string_append_printf(text, "# HELP xpu_%s %s\n# TYPE xpu_%s %s\n", metric->name, metric->help,
                               metric->name, g_str_has_suffix(metric->name, "_total") ? "counter" : "gauge");
      for (guint i = 0; i < (array ? gst_value_array_get_size(array) : 1); i++) {
        const GstStructure *entry =
            array ? gst_value_get_structure(gst_value_array_get_value(array, i)) : report;
        const GValue *value = metric->field ? gst_structure_get_value(entry, metric->field) : NULL;
        if (metric->field && !value)
          continue;
        g_string_truncate(labels, 0);
        if (array)
          append_label(labels, GROUPS[group].name_label, gst_structure_get_value(entry, "name"));
        append_labels(labels, entry, GROUPS[group].labels);
        append_labels(labels, entry, metric->labels);
        append_sample(text, metric, labels, value);
      }
    }
  }
  return g_string_free(text, FALSE);
}
