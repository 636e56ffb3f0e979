#include "api/private.h"
#include "base/error.h"

struct _GstXpuCompletion {
  int handles; /* atomic; together they hold one of the box's references */
  XpuRun *run;

  GMutex lock;
  gboolean has_ended;
  GError *error;
  GSList *sources; /* to wake, with references */
};

typedef struct {
  GSource source;
  GstXpuCompletion *completion;
} Source;

G_DEFINE_BOXED_TYPE(GstXpuCompletion, gst_xpu_completion, gst_xpu_completion_ref, gst_xpu_completion_unref)

GstXpuCompletion *xpu_completion_new(void)
{
  GstXpuCompletion *self = g_atomic_rc_box_new0(GstXpuCompletion);
  self->handles = 1;
  g_mutex_init(&self->lock);
  return g_atomic_rc_box_acquire(self);
}

static void completion_clear(gpointer data)
{
  GstXpuCompletion *self = data;
  xpu_run_unref(self->run);
  g_clear_error(&self->error);
  g_mutex_clear(&self->lock);
}

void xpu_completion_start(GstXpuCompletion *self, XpuRun *run)
{
  self->run = run;
}

static void wake(gpointer source)
{
  g_source_set_ready_time(source, 0);
  g_source_unref(source);
}

void xpu_completion_end(GstXpuCompletion *self, GError *error)
{
  g_mutex_lock(&self->lock);
  self->has_ended = TRUE;
  self->error = error;
  GSList *sources = g_steal_pointer(&self->sources);
  g_mutex_unlock(&self->lock);
  g_slist_free_full(sources, wake);
  g_atomic_rc_box_release_full(self, completion_clear);
}

GstXpuCompletion *gst_xpu_completion_ref(GstXpuCompletion *self)
{
  g_atomic_int_inc(&self->handles);
  return self;
}

void gst_xpu_completion_unref(GstXpuCompletion *self)
{
  if (!self || !g_atomic_int_dec_and_test(&self->handles))
    return;
  if (self->run)
    xpu_run_watch(self->run);
  g_atomic_rc_box_release_full(self, completion_clear);
}

gboolean gst_xpu_completion_poll(GstXpuCompletion *self)
{
  g_return_val_if_fail(self != NULL, FALSE);
  return xpu_run_wait_until(self->run, 0, 0);
}

gboolean gst_xpu_completion_wait(GstXpuCompletion *self, GstClockTime timeout, GError **error)
{
  g_return_val_if_fail(self != NULL, FALSE);
  if (!xpu_run_wait_until(self->run, timeout > XPU_FOREVER / 2 ? XPU_FOREVER : xpu_now() + (gint64)timeout,
                          XPU_SPIN_NS))
    return xpu_fail(error, XPU_ERROR_TIMED_OUT, "the run has not ended");
  if (self->error)
    g_propagate_error(error, g_error_copy(self->error));
  return !self->error && xpu_run_check(self->run, error);
}

void gst_xpu_completion_cancel(GstXpuCompletion *self)
{
  g_return_if_fail(self != NULL);
  xpu_run_cancel(self->run);
}

static gboolean dispatch(GSource *source, GSourceFunc callback, gpointer data)
{
  GstXpuCompletion *self = ((Source *)source)->completion;
  g_autoptr(GError) error = NULL;
  gst_xpu_completion_wait(self, GST_CLOCK_TIME_NONE, &error);
  ((GstXpuCompletionFunc)(void (*)(void))callback)(self, error, data);
  return G_SOURCE_REMOVE;
}

static void finalize(GSource *source)
{
  gst_xpu_completion_unref(((Source *)source)->completion);
}

guint gst_xpu_completion_attach(GstXpuCompletion *self, GMainContext *context, GstXpuCompletionFunc callback,
                                gpointer user_data, GDestroyNotify destroy)
{
  static GSourceFuncs functions = {.dispatch = dispatch, .finalize = finalize};
  g_return_val_if_fail(self != NULL && callback != NULL, 0);
  GSource *source = g_source_new(&functions, sizeof(Source));
  ((Source *)source)->completion = gst_xpu_completion_ref(self);
  g_source_set_callback(source, G_SOURCE_FUNC(callback), user_data, destroy);
  guint id = g_source_attach(source, context);
  xpu_run_watch(self->run);
  g_mutex_lock(&self->lock);
  gboolean has_ended = self->has_ended;
  if (!has_ended)
    self->sources = g_slist_prepend(self->sources, source);
  g_mutex_unlock(&self->lock);
  if (has_ended)
    wake(source);
  return id;
}
