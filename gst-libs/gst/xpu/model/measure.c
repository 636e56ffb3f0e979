#include "model/measure.h"

#include "base/error.h"

/* A GPU that was idle takes about a second to reach its full clocks. */
static const double WARM_UP_MS = 1000, MEASURE_MS = 1000;
enum { MIN_RUNS = 5, MAX_RUNS = 2000, MIN_PROFILE_RUNS = 3, PROFILE_RUNS = 15 };

static double now_ms(void)
{
  return (double)xpu_now() / 1e6;
}

static int ascending(const void *a, const void *b)
{
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

static gboolean run_once(XpuGraph *graph, GError **error)
{
  g_autoptr(XpuRun) run = xpu_graph_submit(graph, &(XpuSubmission){.ignores_range = TRUE}, error);
  return run && xpu_run_wait_until(run, XPU_FOREVER, XPU_FOREVER) && xpu_run_check(run, error);
}

static gboolean warm_up(XpuModel *model, gboolean timed, const XpuWorkspace *warm, XpuGraph *graph,
                        GError **error)
{
  g_autoptr(XpuWorkspace) own = warm ? NULL : xpu_workspace_new(model, error);
  if (!warm && (!own || !xpu_workspace_write_noise(own, error)))
    return FALSE;
  xpu_graph_add_model(graph, model, (warm ? warm : own)->views, timed);
  /* A CPU is at its full clocks already. */
  double length = warm || xpu_device_info(model->device)->limits.is_cpu ? WARM_UP_MS / 10 : WARM_UP_MS;
  for (double start = now_ms(); now_ms() - start < length;)
    if (!run_once(graph, error))
      return FALSE;
  return TRUE;
}

gboolean xpu_measure_model(XpuModel *model, XpuTiming *timing, GError **error)
{
  g_autoptr(XpuGraph) graph = xpu_graph_new_uncounted(model->device);
  g_autofree double *times = g_new0(double, MAX_RUNS);
  guint runs = 0;
  if (!warm_up(model, FALSE, NULL, graph, error))
    return FALSE;
  for (double first = now_ms(); runs < MIN_RUNS || (runs < MAX_RUNS && now_ms() - first < MEASURE_MS);
       runs++) {
    double start = now_ms();
    if (!run_once(graph, error))
      return FALSE;
    times[runs] = now_ms() - start;
  }
  qsort(times, runs, sizeof *times, ascending);
  *timing = (XpuTiming){times[runs / 2], times[0], times[runs * 9 / 10], runs};
  return TRUE;
}

double *xpu_measure_kernels(XpuModel *model, const XpuWorkspace *warm, GError **error)
{
  const XpuGpuInfo *info = xpu_device_info(model->device);
  if (model->session) {
    xpu_fail(error, XPU_ERROR_UNSUPPORTED,
             "only a GPU's kernels can be profiled, and the model runs on \"%s\". Name the device %s.",
             xpu_model_device_name(model), info->name);
    return NULL;
  }
  if (!info->has_timestamps) {
    xpu_fail(error, XPU_ERROR_UNSUPPORTED, "%s (%s) has no timestamps to profile with", info->name,
             info->description);
    return NULL;
  }
  g_autoptr(XpuGraph) graph = xpu_graph_new_uncounted(model->device);
  g_autofree double *samples = g_new0(double, (gsize)PROFILE_RUNS *(model->n_kernels + 1));
  if (!warm_up(model, TRUE, warm, graph, error))
    return NULL;
  gsize runs = 0;
  for (double first = now_ms();
       runs < MIN_PROFILE_RUNS || (runs < PROFILE_RUNS && now_ms() - first < MEASURE_MS); runs++) {
    if (!run_once(graph, error))
      return NULL;
    for (guint i = 0; i < model->n_kernels; i++)
      samples[runs * model->n_kernels + i] = (double)model->kernels[i].sampled_ns;
  }
  double *medians = g_new0(double, model->n_kernels + 1);
  for (guint i = 0; i < model->n_kernels; i++) {
    double column[PROFILE_RUNS];
    for (gsize run = 0; run < runs; run++)
      column[run] = samples[run * model->n_kernels + i];
    qsort(column, runs, sizeof *column, ascending);
    medians[i] = column[runs / 2] / 1e6;
  }
  return medians;
}

gboolean xpu_measure_once(XpuModel *model, const XpuWorkspace *workspace, gint64 *nanoseconds, GError **error)
{
  g_autoptr(XpuGraph) graph = xpu_graph_new_uncounted(model->device);
  /* This touches the result, so a barrier follows, and the kernel overlaps no work from before. */
  xpu_graph_add_fill(graph, (XpuView){workspace->buffer, model->kernels[0].bindings[0].offset, 4}, 0);
  xpu_graph_add_model(graph, model, workspace->views, TRUE);
  model->kernels[0].sampled_ns = 0;
  g_autoptr(XpuRun) run = xpu_graph_submit(graph, &(XpuSubmission){.ignores_range = TRUE}, error);
  if (!run || !xpu_run_wait(run, error))
    return FALSE;
  *nanoseconds = model->kernels[0].sampled_ns;
  return *nanoseconds > 0 ||
         xpu_fail(error, XPU_ERROR_DEVICE, "%s gave no timestamps", model->device->member.name);
}
