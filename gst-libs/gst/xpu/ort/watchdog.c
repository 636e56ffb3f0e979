#include "ort/watchdog.h"

#include "base/error.h"

/* Only a model that loops is watched, and a picture's worth of turns takes seconds. */
enum { USUAL_PATIENCE_S = 60, MOST_PATIENCE_S = 86400 };

struct XpuWatchdog {
  const XpuOrt *ort;
  OrtRunOptions *options;
  guint64 seconds;
  GAsyncQueue *ends; /* gets an item when the run is over */
  GThread *thread;
  int has_fired; /* atomic */
};

static gpointer watch(gpointer data)
{
  XpuWatchdog *self = data;
  if (!g_async_queue_timeout_pop(self->ends, self->seconds * G_USEC_PER_SEC)) {
    g_atomic_int_set(&self->has_fired, TRUE);
    xpu_ort_check(self->ort->RunOptionsSetTerminate(self->options), NULL);
  }
  return NULL;
}

XpuWatchdog *xpu_watchdog_new(const XpuOrt *ort, GError **error)
{
  const char *text = g_getenv("GST_XPU_TIMEOUT"); /* A wrong one is refused when the GPU is opened. */
  g_autoptr(XpuWatchdog) self = g_new(XpuWatchdog, 1);
  *self = (XpuWatchdog){.ort = ort, .ends = g_async_queue_new()};
  if (!text || !g_ascii_string_to_unsigned(text, 10, 1, MOST_PATIENCE_S, &self->seconds, NULL))
    self->seconds = USUAL_PATIENCE_S;
  if (!xpu_ort_check(ort->CreateRunOptions(&self->options), error) ||
      !xpu_ort_check(ort->RunOptionsSetRunLogSeverityLevel(self->options, XPU_ORT_LOG_ERROR), error))
    return NULL;
  self->thread = g_thread_new("xpu-watchdog", watch, self);
  return g_steal_pointer(&self);
}

void xpu_watchdog_free(XpuWatchdog *self)
{
  g_async_queue_push(self->ends, self);
  g_clear_pointer(&self->thread, g_thread_join);
  g_async_queue_unref(self->ends);
  self->ort->ReleaseRunOptions(self->options);
  g_free(self);
}

const OrtRunOptions *xpu_watchdog_options(const XpuWatchdog *self)
{
  return self->options;
}

void xpu_watchdog_explain(const XpuWatchdog *self, GError **error)
{
  if (!g_atomic_int_get(&self->has_fired))
    return;
  g_clear_error(error);
  xpu_fail(error, XPU_ERROR_TIMED_OUT,
           "has not ended in %" G_GUINT64_FORMAT
           " s, so a loop of it may have no end. GST_XPU_TIMEOUT sets that time.",
           self->seconds);
}
