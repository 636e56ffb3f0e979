#include "model/peaks.h"

#include "base/cache.h"
#include "model/measure.h"
#include "model/trial.h"

#include <math.h>

enum { CHANNELS = 256, WIDTH = 32, FIRST_HEIGHT = 16, FULL_HEIGHT = 56, FULL_BATCH = 32 };
static const double FLOPS_PER_ROW = 2.0 * 9 * CHANNELS * CHANNELS * WIDTH, SECONDS_PER_RUN = 0.02;

/* A network with one large convolution, one large map and a few tiny ones, each in a kernel of its own. */
static gboolean measure(XpuDevice *device, XpuPrecision precision, XpuShape convolved, gint64 n_copied,
                        XpuPeaks *peaks, GError **error)
{
  g_autoptr(GRand) random = g_rand_new_with_seed(0);
  g_autoptr(XpuIr) ir = xpu_ir_new();
  XpuNode *maps = xpu_build_input(ir, "maps", XPU_TYPE_FLOAT32, &convolved);
  XpuNode *block = xpu_build_input(ir, "block", XPU_TYPE_FLOAT32, &XPU_SHAPE(n_copied));
  XpuNode *speck = xpu_build_input(ir, "speck", XPU_TYPE_FLOAT32, &XPU_SHAPE(1));
  xpu_ir_add_output(
      ir, "sums",
      xpu_build_random_conv(ir, random, xpu_build_random_conv(ir, random, maps, CHANNELS, 1), 8, 1));
  xpu_ir_add_output(ir, "copy", block);
  for (int i = 0; i < 4; i++)
    xpu_ir_add_output(ir, "speck", speck);
  g_autoptr(XpuModel) model = xpu_model_new(device, ir, &(XpuModelOptions){.precision = precision}, error);
  g_autofree double *times = model ? xpu_measure_kernels(model, NULL, error) : NULL;
  if (!times)
    return FALSE;
  *peaks = (XpuPeaks){0};
  for (guint i = 0; i < model->n_kernels; i++) {
    if (times[i] <= 0) /* The device's clock could not be read. */
      continue;
    peaks->flops_per_second = MAX(peaks->flops_per_second, model->kernels[i].flops / times[i] * 1e3);
    peaks->bytes_per_second = MAX(peaks->bytes_per_second, (double)model->kernels[i].bytes / times[i] * 1e3);
    peaks->dispatch_ms = peaks->dispatch_ms > 0 ? MIN(peaks->dispatch_ms, times[i]) : times[i];
  }
  return TRUE;
}

/* Work that fills a large GPU would keep a small one busy for minutes, so a short trial sets the size. */
gboolean xpu_measure_peaks(XpuDevice *device, XpuPrecision precision, XpuPeaks *peaks, GError **error)
{
  if (!measure(device, precision, XPU_SHAPE(1, CHANNELS, FIRST_HEIGHT, WIDTH), 1 << 23, peaks, error))
    return FALSE;
  double pictures = peaks->flops_per_second * SECONDS_PER_RUN / (FLOPS_PER_ROW * FULL_HEIGHT);
  return pictures < 1 || measure(device, precision,
                                 XPU_SHAPE((gint64)MIN(pictures, FULL_BATCH), CHANNELS, FULL_HEIGHT, WIDTH),
                                 1 << 25, peaks, error);
}

static gboolean are_known(const XpuPeaks *peaks)
{
  return isnormal(peaks->flops_per_second) && isnormal(peaks->bytes_per_second);
}

static gboolean load_peaks(XpuDevice *device, gboolean fp16, gboolean may_measure, XpuPeaks *peaks)
{
  const XpuGpuInfo *info = xpu_device_info(device);
  /* A CPU device is as fast as the cores that the process may use. */
  g_autofree char *setup = g_strdup_printf("%d %d %u", fp16, info->limits.fragment_m,
                                           info->limits.is_cpu ? g_get_num_processors() : 0);
  g_autofree char *key = xpu_cache_key("peaks", XPU_VERSION, xpu_gpu_identity(device->gpu), setup, NULL);
  g_autoptr(GBytes) stored = xpu_cache_load(key);
  if (stored && g_bytes_get_size(stored) == sizeof *peaks) {
    memcpy(peaks, g_bytes_get_data(stored, NULL), sizeof *peaks);
    if (are_known(peaks))
      return TRUE;
  }
  g_autoptr(XpuDevice) own = may_measure && info->has_timestamps ? xpu_device_open(info->name, NULL) : NULL;
  if (!own || !xpu_measure_peaks(own, fp16 ? XPU_PRECISION_FP16 : XPU_PRECISION_FP32, peaks, NULL) ||
      !are_known(peaks))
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
