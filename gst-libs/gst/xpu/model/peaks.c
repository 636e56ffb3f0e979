#include "model/peaks.h"

#include "base/cache.h"
#include "base/glsl.h"
#include "base/numbers.h"
#include "model/measure.h"
#include "model/peaks-glsl.h"
#include "model/trial.h"

#include <math.h>

enum { THREADS = 128, CHAINS = 8, TURNS = 4, WORKGROUPS_FOR_A_UNIT = 16, MOST_STEPS = 1 << 14 };
enum { WORD_BYTES = 16, WORKGROUP_COPIES = THREADS * CHAINS * WORD_BYTES };
/* The largest copy is far larger than any cache, and within the workgroups that any device can launch. */
enum { LEAST_COPY = 1 << 20, LARGEST_COPY = 1 << 28 };
/* Work that fills a large GPU would keep a small one busy for minutes, so it grows until a run takes this
 * long. */
static const gint64 LONG_ENOUGH = 4 * XPU_MILLISECOND;
/* A GPU that was idle is slow at first. */
static const gint64 GPU_PATIENCE = 250 * XPU_MILLISECOND, CPU_PATIENCE = 30 * XPU_MILLISECOND;

typedef enum { FLOATS, HALVES, MATRICES, DOTS, BYTE_MATRICES, COPIES } Kind;

static gboolean is_on_matrices(Kind kind)
{
  return kind == MATRICES || kind == BYTE_MATRICES;
}

static int depth_of(const XpuLimits *limits, Kind kind)
{
  return kind == BYTE_MATRICES ? limits->byte_fragment_k : limits->fragment_k;
}

typedef struct {
  XpuDevice *device;
  XpuKernel *kernel;
  XpuBuffer *from, *to;
  guint32 workgroups, steps;
} Trial;

static void trial_clear(Trial *trial)
{
  xpu_kernel_unref(trial->kernel);
  xpu_buffer_unref(trial->from);
  xpu_buffer_unref(trial->to);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Trial, trial_clear)

static XpuKernel *compile(XpuDevice *device, Kind kind, GError **error)
{
  const XpuLimits *limits = &xpu_device_info(device)->limits;
  g_autoptr(GString) source = g_string_new("#version 460\n");
  xpu_glsl_define_all(source, (XpuGlslDefine[]){{"THREADS", THREADS},
                                                {"CHAINS", CHAINS},
                                                {"TURNS", TURNS},
                                                {"HALVES", kind == HALVES},
                                                {"MATRICES", is_on_matrices(kind)},
                                                {"BYTES", kind == DOTS || kind == BYTE_MATRICES},
                                                {"COPIES", kind == COPIES},
                                                {"FM", limits->fragment_m},
                                                {"FN", limits->fragment_n},
                                                {"FK", depth_of(limits, kind)},
                                                {0}});
  g_string_append(source, PEAK_GLSL);
  XpuGpuProgram program = {.source = source->str,
                           .n_bindings = 2,
                           .parameter_bytes = sizeof(guint32),
                           .subgroup_size = is_on_matrices(kind) ? limits->matrix_subgroup_size : 0};
  return xpu_kernel_new(device, "peak", &program, 1 << 1, error);
}

static gboolean make_room(Trial *trial, gint64 bytes, GError **error)
{
  g_autoptr(XpuGraph) graph = xpu_graph_new_uncounted(trial->device);
  if (!xpu_buffer_reserve(&trial->from, trial->device, bytes, XPU_PLACE_DEVICE, error) ||
      !xpu_buffer_reserve(&trial->to, trial->device, bytes, XPU_PLACE_DEVICE, error))
    return FALSE;
  xpu_graph_add_fill(graph, xpu_buffer_view(trial->from), 0x3eaaaaab); /* a third, so that no sum overflows */
  return xpu_graph_run(graph, error);
}

/* Runs it for at least @patience. *@seconds is the shortest time on the device, and infinite if its clock
 * gave none. Returns the host's time for the last run, or 0 when it fails. */
static gint64 run_trial(const Trial *trial, gint64 patience, double *seconds, GError **error)
{
  g_autoptr(XpuGraph) graph = xpu_graph_new(trial->device);
  XpuLaunch launch = {.kernel = trial->kernel,
                      .bindings = {xpu_buffer_view(trial->from), xpu_buffer_view(trial->to)},
                      .parameters = &trial->steps,
                      .grid = {trial->workgroups, 1, 1}};
  gint64 first = xpu_now(), start;
  xpu_graph_add_kernel(graph, &launch);
  *seconds = INFINITY;
  do {
    start = xpu_now();
    g_autoptr(XpuRun) run = xpu_graph_submit(graph, &(XpuSubmission){0}, error);
    if (!run || !xpu_run_wait(run, error))
      return 0;
    if (xpu_run_device_time(run) > 0)
      *seconds = MIN(*seconds, (double)xpu_run_device_time(run) / XPU_SECOND);
  } while (xpu_now() - first < patience);
  return MAX(xpu_now() - start, 1);
}

static gint64 patience_for(XpuDevice *device)
{
  return xpu_device_info(device)->limits.is_cpu ? CPU_PATIENCE : GPU_PATIENCE;
}

static double count_flops(const Trial *trial, Kind kind)
{
  const XpuLimits *limits = &xpu_device_info(trial->device)->limits;
  double products = kind == DOTS ? 4 : 2;
  if (is_on_matrices(kind))
    products = (double)limits->fragment_m * limits->fragment_n * depth_of(limits, kind) /
               limits->matrix_subgroup_size;
  return 2 * products * CHAINS * TURNS * THREADS * trial->workgroups * trial->steps;
}

/* Raises *@peak to what this @kind of arithmetic reaches. */
static gboolean measure_arithmetic(XpuDevice *device, Kind kind, double *peak, GError **error)
{
  g_auto(Trial) trial = {.device = device,
                         .kernel = compile(device, kind, error),
                         .steps = 1,
                         .workgroups =
                             WORKGROUPS_FOR_A_UNIT * xpu_limits_units(&xpu_device_info(device)->limits)};
  double seconds;
  /* The first run may include compiling. */
  gint64 time = trial.kernel && make_room(&trial, (gint64)trial.workgroups * THREADS * WORD_BYTES, error) &&
                run_trial(&trial, 0, &seconds, error);
  while (time && time < LONG_ENOUGH && trial.steps < MOST_STEPS) {
    trial.steps *= 4;
    time = run_trial(&trial, 0, &seconds, error);
  }
  if (!time || !run_trial(&trial, patience_for(device), &seconds, error))
    return FALSE;
  *peak = MAX(*peak, count_flops(&trial, kind) / seconds);
  return TRUE;
}

static gboolean measure_copies(XpuDevice *device, XpuPeaks *peaks, GError **error)
{
  const XpuGpuInfo *info = xpu_device_info(device);
  g_auto(Trial) trial = {.device = device, .kernel = compile(device, COPIES, error), .workgroups = 1};
  gint64 largest = MIN(MIN(LARGEST_COPY, info->limits.max_binding_bytes), info->memory_bytes / 16);
  double seconds;
  gint64 time =
      trial.kernel && make_room(&trial, WORKGROUP_COPIES, error) && run_trial(&trial, 0, &seconds, error);
  for (gint64 bytes = LEAST_COPY; time && time < LONG_ENOUGH && bytes <= largest; bytes *= 4) {
    trial.workgroups = bytes / WORKGROUP_COPIES;
    time = make_room(&trial, bytes, error) ? run_trial(&trial, 0, &seconds, error) : 0;
  }
  if (!time || !run_trial(&trial, patience_for(device) / 4, &seconds, error))
    return FALSE;
  peaks->bytes_per_second = 2.0 * trial.workgroups * WORKGROUP_COPIES / seconds;
  return TRUE;
}

/* As a model's kernels are timed: a few that each copy one number. */
static gboolean measure_dispatch(XpuDevice *device, XpuPeaks *peaks, GError **error)
{
  g_autoptr(XpuIr) ir = xpu_ir_new();
  XpuNode *speck = xpu_build_input(ir, "speck", XPU_TYPE_FLOAT32, &XPU_SHAPE(1));
  for (int i = 0; i < 4; i++)
    xpu_ir_add_output(ir, "speck", speck);
  g_autoptr(XpuModel) model =
      xpu_model_new(device, ir, &(XpuModelOptions){.precision = XPU_PRECISION_FP32}, error);
  g_autoptr(XpuWorkspace) warm = model ? xpu_workspace_new(model, error) : NULL;
  g_autofree double *times = warm ? xpu_measure_kernels(model, warm, error) : NULL;
  for (guint i = 0; times && i < model->n_kernels; i++)
    if (times[i] > 0) /* Otherwise the device's clock could not be read. */
      peaks->dispatch_ms = peaks->dispatch_ms > 0 ? MIN(peaks->dispatch_ms, times[i]) : times[i];
  return times != NULL;
}

/* A model in fp16 multiplies with the best that the device has. A CPU's matrices are its plain arithmetic. */
gboolean xpu_measure_peaks(XpuDevice *device, gboolean fp16, XpuPeaks *peaks, GError **error)
{
  const XpuLimits *limits = &xpu_device_info(device)->limits;
  Kind kind = fp16 && limits->fp16_arithmetic ? HALVES : FLOATS;
  XpuFamily bytes = xpu_limits_bytes(limits, fp16);
  *peaks = (XpuPeaks){0};
  return measure_arithmetic(device, kind, &peaks->flops_per_second, error) &&
         (bytes == XPU_FAMILY_PLAIN ||
          measure_arithmetic(device, bytes == XPU_FAMILY_DOT ? DOTS : BYTE_MATRICES, &peaks->int8_per_second,
                             error)) &&
         (!fp16 || !limits->fragment_m || limits->is_cpu ||
          measure_arithmetic(device, MATRICES, &peaks->flops_per_second, error)) &&
         measure_copies(device, peaks, error) && measure_dispatch(device, peaks, error);
}

static gboolean are_known(const XpuPeaks *peaks)
{
  return isnormal(peaks->flops_per_second) && isnormal(peaks->bytes_per_second);
}

static gboolean load_peaks(XpuDevice *device, gboolean fp16, gboolean may_measure, XpuPeaks *peaks)
{
  const XpuGpuInfo *info = xpu_device_info(device);
  /* A CPU device is as fast as the cores that the process may use. */
  g_autofree char *setup =
      g_strdup_printf("%d %d %d %u", fp16, info->limits.fragment_m, xpu_limits_bytes(&info->limits, fp16),
                      info->limits.is_cpu ? g_get_num_processors() : 0);
  g_autofree char *key =
      xpu_cache_key("peaks", XPU_VERSION, PEAK_GLSL, xpu_gpu_identity(device->gpu), setup, NULL);
  g_autoptr(GBytes) stored = xpu_cache_load(key);
  if (stored && g_bytes_get_size(stored) == sizeof *peaks) {
    memcpy(peaks, g_bytes_get_data(stored, NULL), sizeof *peaks);
    if (are_known(peaks))
      return TRUE;
  }
  g_autoptr(XpuDevice) own = may_measure && info->has_timestamps ? xpu_device_open(info->name, NULL) : NULL;
  if (!own || !xpu_measure_peaks(own, fp16, peaks, NULL) || !are_known(peaks))
    return FALSE;
  xpu_cache_store(key, peaks, sizeof *peaks);
  return TRUE;
}

void xpu_learn_peaks(XpuDevice *device, gboolean fp16)
{
  static GMutex one_at_a_time;
  XpuRuntime *runtime = device->runtime;
  XpuPeaks peaks;
  XPU_LOCKED(&one_at_a_time); /* which is enough to read the device's peaks */
  if (device->peaks[fp16].flops_per_second > 0 ||
      !load_peaks(device, fp16, xpu_runtime_settings(runtime).is_observed, &peaks))
    return;
  g_mutex_lock(&runtime->lock);
  device->peaks[fp16] = peaks;
  g_mutex_unlock(&runtime->lock);
}
