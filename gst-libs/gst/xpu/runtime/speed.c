#include "runtime/speed.h"

#include "base/log.h"

#include <math.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_QUEUE)

/* A tenth of the shortest watchdog, since the kernels of one model differ in speed and clocks drop. */
static const gint64 JOB_NS = 50 * XPU_MILLISECOND;
enum { SLOWEST = -16, FASTEST = 24 };

static void learn(XpuModel *model, gint64 nanoseconds, gboolean may_slow)
{
  if (nanoseconds <= 0 || xpu_device_info(model->device)->limits.is_cpu)
    return;
  double jobs = xpu_gpu_jobs(model->device->gpu, model->stats.flops, model->stats.traffic_bytes);
  int speed = g_atomic_int_get(&model->speed), ideal = ilogb(jobs * (double)JOB_NS / (double)nanoseconds);
  ideal = CLAMP(ideal, SLOWEST, FASTEST);
  /* Jobs may grow to twice their length first, so that noise does not have the model recorded again and
   * again. */
  if (ideal == speed || (ideal < speed && (!may_slow || ideal == speed - 1)))
    return;
  g_atomic_int_set(&model->speed, ideal);
  GST_DEBUG("a model took %" G_GINT64_FORMAT " us, so it is submitted as about %.0f jobs", nanoseconds / 1000,
            ceil(ldexp(jobs, -ideal)));
}

void xpu_speed_note_time(XpuModel *model, gint64 nanoseconds)
{
  learn(model, nanoseconds, TRUE);
}

void xpu_speed_note_bound(XpuModel *model, gint64 nanoseconds)
{
  learn(model, nanoseconds, FALSE);
}
