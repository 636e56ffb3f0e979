#include "api/private.h"
#include "base/error.h"
#include "infer/batch.h"
#include "monitor/report.h"
#include "runtime/device-choice.h"

G_STATIC_ASSERT((int)GST_XPU_ERROR_DEVICE == (int)XPU_ERROR_DEVICE &&
                (int)GST_XPU_ERROR_POISONED == (int)XPU_ERROR_POISONED);

struct _GstXpuRuntime {
  GstObject parent;
  XpuRuntime *core;
};

G_DEFINE_TYPE(GstXpuRuntime, gst_xpu_runtime, GST_TYPE_OBJECT)
G_DEFINE_BOXED_TYPE(GstXpuDevice, gst_xpu_device, gst_xpu_device_ref, gst_xpu_device_unref)

GQuark gst_xpu_error_quark(void)
{
  return XPU_ERROR;
}

GType gst_xpu_zero_copy_get_type(void)
{
  static const GEnumValue values[] = {
      {GST_XPU_ZERO_COPY_PREFER, "Copy a frame when it must be, and count that", "prefer"},
      {GST_XPU_ZERO_COPY_REQUIRE, "A frame that would be copied is an error", "require"},
      {0}};
  static gsize type;
  if (g_once_init_enter(&type))
    g_once_init_leave(&type, g_enum_register_static("GstXpuZeroCopy", values));
  return type;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  XpuRuntime *core = GST_XPU_RUNTIME(object)->core;
  XPU_LOCKED(&core->lock);
  switch (id) {
  case XPU_PROP_STATS_INTERVAL: core->settings.interval = g_value_get_uint(value) * XPU_MILLISECOND; break;
  case XPU_PROP_MEMORY_BUDGET: core->settings.budget = g_value_get_uint64(value); break;
  case XPU_PROP_ZERO_COPY:
    core->settings.forbids_copies = g_value_get_enum(value) == GST_XPU_ZERO_COPY_REQUIRE;
    break;
  case XPU_PROP_MAX_BATCH_SIZE: core->settings.max_batch = g_value_get_uint(value); break;
  default: core->settings.batch_timeout = g_value_get_uint64(value); break;
  }
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  XpuSettings settings = xpu_runtime_settings(GST_XPU_RUNTIME(object)->core);
  switch (id) {
  case XPU_PROP_STATS: g_value_take_boxed(value, gst_xpu_runtime_get_stats(GST_XPU_RUNTIME(object))); break;
  case XPU_PROP_STATS_INTERVAL: g_value_set_uint(value, settings.interval / XPU_MILLISECOND); break;
  case XPU_PROP_MEMORY_BUDGET: g_value_set_uint64(value, settings.budget); break;
  case XPU_PROP_ZERO_COPY: g_value_set_enum(value, settings.forbids_copies); break;
  case XPU_PROP_MAX_BATCH_SIZE: g_value_set_uint(value, settings.max_batch); break;
  default: g_value_set_uint64(value, settings.batch_timeout); break;
  }
}

void xpu_runtime_install_properties(GObjectClass *klass)
{
  const GParamFlags always = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS,
                    playing = always | GST_PARAM_MUTABLE_PLAYING;
  GParamSpec *specs[XPU_N_RUNTIME_PROPERTIES] = {
      [XPU_PROP_STATS] =
          g_param_spec_boxed("stats", "Statistics", "The xpu-stats structure, as of now",
                             gst_structure_get_type(), G_PARAM_READABLE | G_PARAM_STATIC_STRINGS),
      [XPU_PROP_STATS_INTERVAL] =
          g_param_spec_uint("stats-interval", "Statistics interval",
                            "Milliseconds between xpu-stats messages, which rates and latencies cover", 1,
                            G_MAXUINT, 1000, playing),
      [XPU_PROP_MEMORY_BUDGET] =
          g_param_spec_uint64("memory-budget", "Memory budget",
                              "The most that live-bytes may be (0 is no limit)", 0, G_MAXINT64, 0, playing),
      [XPU_PROP_ZERO_COPY] =
          g_param_spec_enum("zero-copy", "Zero copy", "What to do when a frame would be copied",
                            GST_TYPE_XPU_ZERO_COPY, GST_XPU_ZERO_COPY_PREFER, playing),
      [XPU_PROP_MAX_BATCH_SIZE] =
          g_param_spec_uint("max-batch-size", "Maximum batch size",
                            "The most frames in a batch, compiled before the first frame (0 is automatic)", 0,
                            XPU_MAX_BATCH, 0, always | GST_PARAM_MUTABLE_READY),
      [XPU_PROP_BATCH_TIMEOUT] = g_param_spec_uint64("batch-timeout", "Batch timeout",
                                                     "Nanoseconds that a frame may wait for a fuller batch",
                                                     0, G_MAXINT64, 0, playing),
  };
  for (guint i = 1; i < XPU_N_RUNTIME_PROPERTIES; i++)
    g_object_class_install_property(klass, i, specs[i]);
}

static void finalize(GObject *object)
{
  xpu_runtime_unref(GST_XPU_RUNTIME(object)->core);
  G_OBJECT_CLASS(gst_xpu_runtime_parent_class)->finalize(object);
}

static void gst_xpu_runtime_class_init(GstXpuRuntimeClass *klass)
{
  G_OBJECT_CLASS(klass)->set_property = set_property;
  G_OBJECT_CLASS(klass)->get_property = get_property;
  G_OBJECT_CLASS(klass)->finalize = finalize;
  xpu_runtime_install_properties(G_OBJECT_CLASS(klass));
}

static void gst_xpu_runtime_init(GstXpuRuntime *self)
{
  self->core = xpu_runtime_new();
  self->core->settings.is_observed = TRUE;
}

XpuRuntime *xpu_runtime_of(GstXpuRuntime *runtime)
{
  return runtime->core;
}

GstXpuRuntime *gst_xpu_runtime_new(void)
{
  return gst_object_ref_sink(g_object_new(GST_TYPE_XPU_RUNTIME, NULL));
}

GstXpuRuntime *xpu_runtime_new_unobserved(void)
{
  GstXpuRuntime *runtime = gst_xpu_runtime_new();
  runtime->core->settings.is_observed = FALSE;
  return runtime;
}

void xpu_runtime_observe(GstXpuRuntime *runtime)
{
  XPU_LOCKED(&runtime->core->lock);
  runtime->core->settings.is_observed = TRUE;
}

GstStructure *gst_xpu_runtime_get_stats(GstXpuRuntime *runtime)
{
  g_return_val_if_fail(GST_IS_XPU_RUNTIME(runtime), NULL);
  xpu_runtime_observe(runtime);
  return xpu_report_new(runtime->core);
}

GstContext *xpu_runtime_make_context(GstXpuRuntime *runtime, gboolean is_persistent)
{
  GstContext *context = gst_context_new(GST_XPU_RUNTIME_CONTEXT_TYPE, is_persistent);
  gst_structure_set(gst_context_writable_structure(context), "runtime", GST_TYPE_XPU_RUNTIME, runtime, NULL);
  return context;
}

GstContext *gst_xpu_runtime_to_context(GstXpuRuntime *runtime)
{
  g_return_val_if_fail(GST_IS_XPU_RUNTIME(runtime), NULL);
  return xpu_runtime_make_context(runtime, TRUE);
}

GstXpuRuntime *gst_xpu_runtime_from_context(const GstContext *context)
{
  GstXpuRuntime *runtime = NULL;
  g_return_val_if_fail(context != NULL, NULL);
  if (gst_context_has_context_type(context, GST_XPU_RUNTIME_CONTEXT_TYPE))
    gst_structure_get(gst_context_get_structure(context), "runtime", GST_TYPE_XPU_RUNTIME, &runtime, NULL);
  return runtime;
}

GstXpuDevice *gst_xpu_device_open(GstXpuRuntime *runtime, const char *name, GError **error)
{
  g_return_val_if_fail(GST_IS_XPU_RUNTIME(runtime), NULL);
  g_autoptr(GstXpuDevice) self = g_atomic_rc_box_new0(GstXpuDevice);
  self->name = g_strdup(name);
  return xpu_provider_choose(name, NULL, NULL, &self->provider, error) &&
                 (self->gpu = xpu_runtime_open_device(runtime->core, name, error))
             ? g_steal_pointer(&self)
             : NULL;
}

GstXpuDevice *gst_xpu_device_ref(GstXpuDevice *device)
{
  return g_atomic_rc_box_acquire(device);
}

static void device_clear(gpointer data)
{
  GstXpuDevice *self = data;
  xpu_device_unref(self->gpu);
  xpu_provider_unref(self->provider);
  g_free(self->name);
}

void gst_xpu_device_unref(GstXpuDevice *device)
{
  if (device)
    g_atomic_rc_box_release_full(device, device_clear);
}

const char *gst_xpu_device_get_name(GstXpuDevice *device)
{
  g_return_val_if_fail(device != NULL, NULL);
  return device->provider ? device->provider->device : device->gpu->member.name;
}
