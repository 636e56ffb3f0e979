/* From the timestamps of a run to the statistics of its device and its models, and to the trace. */
#include "runtime/nodes.h"
#include "runtime/shared-model.h"
#include "runtime/speed.h"

/* The most that two crystals drift apart. */
static const double DRIFT = 1e-4;

/* The run started after it was submitted and ended before now, which bounds the offset between the clocks.
 * The upper bound is the tight one, whenever someone was waiting. */
static void synchronise(XpuDevice *device, gint64 submitted, gint64 start, gint64 end)
{
  gint64 now = xpu_now(), most = now - end;
  gint64 drifted = device->clock_offset + (gint64)((double)(now - device->synced_at) * DRIFT);
  device->clock_offset = MAX(device->synced_at ? MIN(drifted, most) : most, submitted - start);
  device->synced_at = now;
}

static void add_span(const XpuDevice *device, const char *name, const gint64 *times)
{
  xpu_trace_add(device->runtime->trace, (XpuSpan){device->member.name, name, times[0] + device->clock_offset,
                                                  times[1] + device->clock_offset});
}

/* @times holds when the stretch before the model began, when the model began and ended, and what came next.
 */
static void account_model(XpuGraph *graph, const XpuModel *model, guint index, const gint64 *times)
{
  XpuDevice *device = graph->device;
  gboolean is_last = index + 1 == graph->n_models;
  double duration = (double)(times[2] - times[1]);
  device->work.totals[XPU_DEVICE_MODEL_NS] += duration;
  device->work.totals[XPU_DEVICE_MODEL_BYTES] += (double)model->stats.traffic_bytes;
  device->work.totals[XPU_DEVICE_FLOPS + model->fp16] += model->stats.flops - model->stats.int8_operations;
  device->work.totals[XPU_DEVICE_INT8_OPERATIONS] += model->stats.int8_operations;
  add_span(device, "input", times);
  add_span(device, model->shared ? model->shared->member.name : "model", times + 1);
  if (is_last)
    add_span(device, "reduce", times + 2);
  if (!model->shared)
    return;
  double *sums = model->shared->work.totals;
  sums[XPU_MODEL_TIMED_RUNS]++;
  sums[XPU_MODEL_INPUT_NS] += (double)(times[1] - times[0]);
  sums[XPU_MODEL_COMPUTE_NS] += duration;
  sums[XPU_MODEL_REDUCE_NS] += is_last ? (double)(times[3] - times[2]) : 0;
  sums[XPU_MODEL_BYTES] += (double)model->stats.traffic_bytes;
}

static void take_sample(const XpuRecording *recording)
{
  XpuModel *model = recording->running;
  g_autofree gint64 *times = g_new0(gint64, model->n_kernels + 1);
  if (!xpu_gpu_clock_read(recording->clock, model->n_kernels + 1, times))
    return;
  /* One kernel may be quicker than a tick, but a clock that stands through them all has measured nothing. */
  gboolean has_ticked = times[model->n_kernels] > times[0];
  XPU_LOCKED(&model->device->runtime->lock);
  for (guint i = 0; i < model->n_kernels; i++)
    model->kernels[i].sampled_ns = has_ticked ? MAX(times[i + 1] - times[i], 1) : 0;
}

static void note_run(XpuModel *model)
{
  if (model->watcher && !model->has_run)
    model->watcher->has_run(model->watcher);
  model->has_run = TRUE;
}

static void account_models(XpuGraph *graph, const XpuSubmission *submission, const gint64 *times,
                           gint64 waited)
{
  for (guint i = 0, index = 0; index < graph->n_models; i++) {
    const XpuRecording *recording = xpu_graph_node(graph, i)->recording;
    if (!recording)
      continue;
    XpuSharedModel *shared = recording->model->shared;
    note_run(recording->running);
    if (times)
      account_model(graph, recording->running, index, times + 2 * (gsize)index);
    if (shared) {
      shared->last_used = xpu_now();
      shared->work.totals[XPU_MODEL_RUNS]++;
      shared->work.totals[XPU_MODEL_FRAMES] += MAX(submission->frames, 1);
      shared->work.totals[XPU_MODEL_CAPACITY] += MAX(recording->model->batch, 1);
      shared->work.totals[XPU_MODEL_QUEUE_NS] += (double)waited;
    }
    index++;
  }
}

/* Those beside a session count for its model, as they would beside one of our own. */
static void account_kernels(const XpuGraph *graph, const gint64 *times)
{
  const char *name = "kernels";
  if (graph->feeds) {
    graph->feeds->work.totals[XPU_MODEL_INPUT_NS] += (double)(times[1] - times[0]);
    name = "input";
  } else if (graph->reduces) {
    graph->reduces->work.totals[XPU_MODEL_REDUCE_NS] += (double)(times[1] - times[0]);
    name = "reduce";
  }
  add_span(graph->device, name, times);
}

/* Without @times, all that is known is that no model took longer than the run has been @waited for. */
static void learn_speeds(const XpuGraph *graph, const gint64 *times, gint64 waited)
{
  for (guint i = 0, index = 0; index < graph->n_models; i++) {
    const XpuRecording *recording = xpu_graph_node(graph, i)->recording;
    if (!recording)
      continue;
    if (times)
      xpu_speed_note_time(recording->running, times[2 * index + 2] - times[2 * index + 1]);
    else
      xpu_speed_note_bound(recording->running, waited);
    index++;
  }
}

gint64 xpu_graph_account(XpuGraph *graph, const XpuSubmission *submission, gint64 submitted)
{
  XpuDevice *device = graph->device;
  guint last = 2 * graph->n_models + 1;
  for (guint i = 0; graph->n_models && i < graph->nodes->len; i++)
    if (xpu_graph_node(graph, i)->timed)
      take_sample(xpu_graph_node(graph, i)->recording);
  g_autofree gint64 *times = graph->clock ? g_new0(gint64, last + 1) : NULL;
  gboolean is_timed = times && xpu_gpu_clock_read(graph->clock, last + 1, times);
  learn_speeds(graph, is_timed ? times : NULL, xpu_now() - submitted);
  if (submission->is_uncounted)
    return -1;

  XPU_LOCKED(&device->runtime->lock);
  device->runtime->counters[XPU_COUNT_COPIED_BYTES] += graph->copied_bytes;
  if (!is_timed) {
    account_models(graph, submission, NULL, 0);
    return -1;
  }
  synchronise(device, submitted, times[0], times[last]);
  /* Runs may overlap a little. A start long before the last end means that the counter wrapped. */
  gint64 start = device->busy_until > times[last] ? times[0] : MAX(times[0], device->busy_until);
  device->work.totals[XPU_DEVICE_BUSY_NS] += (double)(times[last] - start);
  device->busy_until = times[last];
  account_models(graph, submission, times, MAX(times[0] + device->clock_offset - submission->arrived, 0));
  if (!graph->n_models)
    account_kernels(graph, times);
  return times[last] - times[0];
}
