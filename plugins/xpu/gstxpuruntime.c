/**
 * SECTION:element-xpuruntime
 *
 * Configures the runtime that a pipeline's xpu elements share, and reports what it does. It has no pads.
 *
 * |[
 * gst-launch-1.0 -m xpuruntime metrics-address=127.0.0.1:9464  v4l2src ! xpuinfer model-file=yolo11n.onnx !
 * fakesink
 * ]|
 */
#include "gstxpucontext.h"
#include "gstxpuelements.h"
#include "gstxpuerror.h"

#include "base/error.h"
#include "base/log.h"
#include "monitor/formats.h"
#include "monitor/server.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_RUNTIME)

enum { PROP_METRICS_ADDRESS = XPU_N_RUNTIME_PROPERTIES, PROP_TRACE_FILE };

G_DECLARE_FINAL_TYPE(GstXpuRuntimeElement, gst_xpu_runtime_element, GST, XPU_RUNTIME_ELEMENT, GstElement)

struct _GstXpuRuntimeElement {
  GstElement parent;

  GMutex lock; /* never held while posting */
  GCond changed;
  GstXpuRuntime *runtime; /* a stand-in that only holds the settings, until it first leaves NULL */
  GstStructure *settings; /* those that were set, which alone override an application's own */
  char *address, *trace_path;
  GThread *timer;
  gboolean stops_timer;
  guint64 posts_begun, posts_ended;

  XpuServer *server;
  FILE *trace;
};

G_DEFINE_TYPE(GstXpuRuntimeElement, gst_xpu_runtime_element, GST_TYPE_ELEMENT)
GST_ELEMENT_REGISTER_DEFINE(xpuruntime, "xpuruntime", GST_RANK_NONE, gst_xpu_runtime_element_get_type());

static GstXpuRuntime *get_runtime(GstXpuRuntimeElement *self)
{
  XPU_LOCKED(&self->lock);
  return gst_object_ref(self->runtime);
}

/* Messages take turns, or an older one could follow a stream's last. The wait is bounded, since a synchronous
 * handler of the earlier message may itself be waiting for this thread. */
static void await_turn(GstXpuRuntimeElement *self)
{
  XPU_LOCKED(&self->lock);
  guint64 turn = self->posts_begun++;
  for (gint64 deadline = xpu_now() + 2 * XPU_SECOND; self->posts_ended < turn && xpu_now() < deadline;)
    xpu_cond_wait_until(&self->changed, &self->lock, deadline);
}

static void post_stats(GstXpuRuntimeElement *self)
{
  await_turn(self);
  g_autoptr(GstXpuRuntime) runtime = get_runtime(self);
  GstStructure *stats = gst_xpu_runtime_get_stats(runtime);
  GST_DEBUG_OBJECT(self, "posts %" GST_PTR_FORMAT, stats);
  gst_element_post_message(GST_ELEMENT(self), gst_message_new_element(GST_OBJECT(self), stats));
  XPU_LOCKED(&self->lock);
  self->posts_ended++;
  g_cond_broadcast(&self->changed);
}

static void post_if_sharing(const GValue *item, gpointer runtime)
{
  GstXpuRuntimeElement *self = g_value_get_object(item);
  g_autoptr(GstXpuRuntime) own = get_runtime(self);
  if (own == runtime)
    post_stats(self);
}

void gst_xpu_post_final_stats(GstElement *stream, GstXpuRuntime *runtime)
{
  g_autoptr(GstElement) top = gst_xpu_context_top(stream);
  g_autoptr(GstIterator) all =
      GST_IS_BIN(top) ? gst_bin_iterate_all_by_element_factory_name(GST_BIN(top), "xpuruntime") : NULL;
  while (all && gst_iterator_foreach(all, post_if_sharing, runtime) == GST_ITERATOR_RESYNC)
    gst_iterator_resync(all);
}

static gpointer tick(gpointer data)
{
  GstXpuRuntimeElement *self = data;
  XPU_LOCKED(&self->lock);
  for (gint64 last = xpu_now(); !self->stops_timer;) {
    gint64 due = last + xpu_runtime_settings(xpu_runtime_of(self->runtime)).interval;
    if (xpu_now() < due) {
      xpu_cond_wait_until(&self->changed, &self->lock, due);
      continue;
    }
    last = xpu_now();
    g_mutex_unlock(&self->lock);
    post_stats(self);
    g_mutex_lock(&self->lock);
  }
  return NULL;
}

static void start_timer(GstXpuRuntimeElement *self)
{
  XPU_LOCKED(&self->lock);
  self->stops_timer = FALSE;
  self->timer = g_thread_new("xpu-stats", tick, self);
}

static void stop_timer(GstXpuRuntimeElement *self)
{
  g_mutex_lock(&self->lock);
  GThread *timer = g_steal_pointer(&self->timer);
  self->stops_timer = TRUE;
  g_cond_broadcast(&self->changed);
  g_mutex_unlock(&self->lock);
  if (timer)
    g_thread_join(timer);
}

static gboolean fail_to_write(const char *path, GError **error)
{
  return xpu_fail(error, XPU_ERROR_FILE, "the trace-file %s cannot be written: %s", path, g_strerror(errno));
}

static gboolean open_outlets(GstXpuRuntimeElement *self, GError **error)
{
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_context_find_runtime(GST_ELEMENT(self));
  XpuRuntime *core = xpu_runtime_of(runtime);
  XPU_LOCKED(&self->lock);
  gst_object_replace((GstObject **)&self->runtime, GST_OBJECT(runtime));
  xpu_runtime_observe(runtime);
  for (int i = 0; i < gst_structure_n_fields(self->settings); i++) {
    const char *name = gst_structure_nth_field_name(self->settings, i);
    g_object_set_property(G_OBJECT(runtime), name, gst_structure_get_value(self->settings, name));
  }
  if (self->address && *self->address && !(self->server = xpu_server_new(core, self->address, error)))
    return FALSE;
  if (!self->trace_path || !*self->trace_path)
    return TRUE;
  if (!(self->trace = fopen(self->trace_path, "ae")))
    return fail_to_write(self->trace_path, error);
  xpu_trace_free(xpu_runtime_swap_trace(core, xpu_trace_new()));
  return TRUE;
}

static void close_outlets(GstXpuRuntimeElement *self, GError **error)
{
  XPU_LOCKED(&self->lock);
  g_clear_pointer(&self->server, xpu_server_free);
  if (!self->trace)
    return;
  XpuTrace *trace = xpu_runtime_swap_trace(xpu_runtime_of(self->runtime), NULL);
  /* A run that did nothing, as when its start failed, leaves an earlier trace as it is. */
  struct stat status;
  gboolean has_earlier =
      fstat(fileno(self->trace), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
  g_autofree char *json = trace && (trace->count || !has_earlier) ? xpu_trace_to_json(trace) : NULL;
  xpu_trace_free(trace);
  gboolean written =
      !json || ((!has_earlier || ftruncate(fileno(self->trace), 0) == 0) && fputs(json, self->trace) >= 0);
  if (fclose(g_steal_pointer(&self->trace)) != 0 || !written)
    fail_to_write(self->trace_path, error);
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition)
{
  GstXpuRuntimeElement *self = GST_XPU_RUNTIME_ELEMENT(element);
  g_autoptr(GError) error = NULL;
  if (transition == GST_STATE_CHANGE_NULL_TO_READY && !open_outlets(self, &error)) {
    close_outlets(self, NULL);
    gst_xpu_post_error(element, error);
    return GST_STATE_CHANGE_FAILURE;
  }
  if (transition == GST_STATE_CHANGE_READY_TO_PAUSED)
    start_timer(self);
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
    stop_timer(self);
  if (transition == GST_STATE_CHANGE_READY_TO_NULL)
    close_outlets(self, &error);
  if (error) /* By now the bus may be dropping messages. */
    g_warning("%s", error->message);
  return GST_ELEMENT_CLASS(gst_xpu_runtime_element_parent_class)->change_state(element, transition);
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstXpuRuntimeElement *self = GST_XPU_RUNTIME_ELEMENT(object);
  g_autoptr(GstXpuRuntime) runtime = get_runtime(self);
  if (id < XPU_N_RUNTIME_PROPERTIES)
    g_object_set_property(G_OBJECT(runtime), spec->name, value);
  XPU_LOCKED(&self->lock);
  char **text = id == PROP_METRICS_ADDRESS ? &self->address : &self->trace_path;
  if (id < XPU_N_RUNTIME_PROPERTIES) {
    gst_structure_set_value(self->settings, spec->name, value);
  } else {
    g_free(*text);
    *text = g_value_dup_string(value);
  }
  g_cond_broadcast(&self->changed);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GstXpuRuntimeElement *self = GST_XPU_RUNTIME_ELEMENT(object);
  if (id < XPU_N_RUNTIME_PROPERTIES) {
    g_autoptr(GstXpuRuntime) runtime = get_runtime(self);
    g_object_get_property(G_OBJECT(runtime), spec->name, value);
    return;
  }
  XPU_LOCKED(&self->lock);
  g_value_set_string(value, id == PROP_METRICS_ADDRESS ? self->address : self->trace_path);
}

static void finalize(GObject *object)
{
  GstXpuRuntimeElement *self = GST_XPU_RUNTIME_ELEMENT(object);
  gst_object_unref(self->runtime);
  gst_structure_free(self->settings);
  g_free(self->address);
  g_free(self->trace_path);
  g_mutex_clear(&self->lock);
  g_cond_clear(&self->changed);
  G_OBJECT_CLASS(gst_xpu_runtime_element_parent_class)->finalize(object);
}

static void gst_xpu_runtime_element_class_init(GstXpuRuntimeElementClass *klass)
{
  const GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS;
  GObjectClass *object = G_OBJECT_CLASS(klass);
  object->set_property = set_property;
  object->get_property = get_property;
  object->finalize = finalize;
  xpu_runtime_install_properties(object);
  g_object_class_install_property(
      object, PROP_METRICS_ADDRESS,
      g_param_spec_string("metrics-address", "Metrics address",
                          "HOST:PORT for /metrics, /stats and /healthz (unset listens nowhere)", NULL,
                          flags));
  g_object_class_install_property(object, PROP_TRACE_FILE,
                                  g_param_spec_string("trace-file", "Trace file",
                                                      "Where to write a timeline for Perfetto, on stopping",
                                                      NULL, flags));
  GST_ELEMENT_CLASS(klass)->change_state = change_state;
  gst_element_class_set_static_metadata(
      GST_ELEMENT_CLASS(klass), "XPU runtime", "Generic",
      "Configures the runtime that xpu elements share, and reports what it does", "The gst-xpu project");
}

static void gst_xpu_runtime_element_init(GstXpuRuntimeElement *self)
{
  g_mutex_init(&self->lock);
  g_cond_init(&self->changed);
  self->runtime = gst_xpu_runtime_new();
  self->settings = gst_structure_new_empty("settings");
}
