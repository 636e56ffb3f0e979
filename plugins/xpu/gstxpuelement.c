#include "gstxpuelement.h"

#include "gstxpucontext.h"
#include "gstxpudevice.h"
#include "gstxpuelements.h"
#include "gstxpuerror.h"

#include "runtime/device-choice.h"

#define GST_CAT_DEFAULT xpu_log_category_of(self)

/* What it has between opening and stopping. */
typedef struct {
  GstXpuRuntime *runtime;
  XpuDevice *device;
  XpuStream *stream;
  gboolean is_named;   /* the user chose the device, for this element or a neighbour */
  gboolean is_settled; /* it looks for no other device */
  XpuDevice *next;     /* the one that it moves to at the first caps, or NULL */
  GstCaps *caps[2];    /* that the device, or the next one, can read and write */
} Opened;

/* Under the object lock, though the streaming threads may read @open without it. */
typedef struct {
  char *device_name, *provider_name;
  GstStructure *provider_options;
  Opened open;
  XpuProvider *provider; /* set before it starts, and cleared after it stops */
  XpuModel *awaited;     /* between the start and the first caps, or NULL */
} GstXpuElementPrivate;

G_DEFINE_ABSTRACT_TYPE_WITH_PRIVATE(GstXpuElement, gst_xpu_element, GST_TYPE_ELEMENT)

#define PRIVATE(self) ((GstXpuElementPrivate *)gst_xpu_element_get_instance_private(GST_XPU_ELEMENT(self)))

void gst_xpu_element_class_add_pads(gpointer klass)
{
  g_autoptr(GstCaps) caps = xpu_caps_for_device(NULL, FALSE);
  gst_element_class_add_pad_template(klass, gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, caps));
  gst_element_class_add_pad_template(klass, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, caps));
}

void gst_xpu_element_class_add_provider(gpointer klass)
{
  const GstXpuProperty properties[] = {
      {offsetof(GstXpuElementPrivate, provider_name),
       g_param_spec_string("provider", "Provider",
                           "An execution provider of ONNX Runtime that is to run the model, such as QNN "
                           "(unset follows device)",
                           NULL, GST_XPU_READY)},
      {offsetof(GstXpuElementPrivate, provider_options),
       g_param_spec_boxed("provider-options", "Provider options",
                          "Options for the provider, as in \"o,threads=2\"", GST_TYPE_STRUCTURE,
                          GST_XPU_READY)},
      {0},
  };
  gst_xpu_properties_install(klass, GstXpuElement_private_offset, properties);
}

/* Leaves the old ones in @other. */
static void swap_state(GstXpuElement *self, Opened *other)
{
  GST_XPU_OBJECT_LOCKED(self);
  Opened before = PRIVATE(self)->open;
  PRIVATE(self)->open = *other;
  *other = before;
}

static char *copy_device_name(GstXpuElement *self)
{
  GST_XPU_OBJECT_LOCKED(self);
  return g_strdup(PRIVATE(self)->device_name);
}

static void opened_clear(Opened *open)
{
  gst_clear_caps(&open->caps[0]);
  gst_clear_caps(&open->caps[1]);
  if (open->stream)
    xpu_stream_close(open->stream);
  xpu_device_unref(open->device);
  xpu_device_unref(open->next);
  gst_clear_object(&open->runtime);
}

/* Takes what @open has, and gives it its stream and caps. */
static void use_device(GstXpuElement *self, Opened open)
{
  g_autofree char *name = gst_element_get_name(self);
  g_autoptr(GstElement) top = gst_xpu_context_top(GST_ELEMENT(self));
  open.stream = xpu_stream_new(open.device, name, top);
  for (int writes = 0; writes < 2; writes++)
    open.caps[writes] = xpu_caps_for_device(open.device, writes);
  GST_DEBUG_OBJECT(self, "it can read %" GST_PTR_FORMAT, open.caps[FALSE]);
  GST_DEBUG_OBJECT(self, "it can write %" GST_PTR_FORMAT, open.caps[TRUE]);
  swap_state(self, &open);
  GST_XPU_ELEMENT_GET_CLASS(self)->set_device(self, PRIVATE(self)->open.device);
}

gboolean gst_xpu_element_open(GstXpuElement *self, GError **error)
{
  if (PRIVATE(self)->open.device) /* It has moved. */
    return TRUE;
  g_autofree char *wanted = copy_device_name(self);
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_context_find_runtime(GST_ELEMENT(self));
  gboolean is_named;
  G_GNUC_UNUSED g_autoptr(XpuCompilerStart) compiler = xpu_compiler_start_new();
  XpuDevice *device =
      gst_xpu_device_open_for(GST_ELEMENT(self), xpu_runtime_of(runtime), wanted, &is_named, error);
  if (!device)
    return FALSE;
  GST_INFO_OBJECT(self, "device=%s is %s, in %" GST_PTR_FORMAT, GST_STR_NULL(wanted), device->member.name,
                  runtime);
  use_device(self, (Opened){.runtime = g_steal_pointer(&runtime),
                            .device = device,
                            .is_named = is_named,
                            .is_settled = is_named});
  return TRUE;
}

static void stop(GstXpuElement *self)
{
  Opened old = {0};
  g_clear_pointer(&PRIVATE(self)->awaited, xpu_model_unref);
  GST_XPU_ELEMENT_GET_CLASS(self)->stop(self);
  GST_XPU_ELEMENT_GET_CLASS(self)->set_device(self, NULL);
  swap_state(self, &old);
  opened_clear(&old);
}

static XpuDevice *get_unsettled_device(GstXpuElement *self)
{
  GST_XPU_OBJECT_LOCKED(self);
  const Opened *open = &PRIVATE(self)->open;
  return open->device && !open->is_settled ? xpu_device_ref(open->device) : NULL;
}

void gst_xpu_element_find_next_device(gpointer self)
{
  g_autoptr(XpuDevice) device = get_unsettled_device(self);
  gboolean is_named = FALSE;
  g_autofree char *name = device ? gst_xpu_device_find_required(self, &is_named) : NULL;
  if (!name)
    return;
  gboolean moves = !g_str_equal(name, xpu_device_info(device)->name);
  g_autoptr(XpuDevice) next = moves ? xpu_runtime_open_device(device->runtime, name, NULL) : NULL;
  g_autoptr(GstCaps) readable = next ? xpu_caps_for_device(next, FALSE) : NULL;
  g_autoptr(GstCaps) writable = next ? xpu_caps_for_device(next, TRUE) : NULL;
  GST_XPU_OBJECT_LOCKED(self);
  Opened *open = &PRIVATE(self)->open;
  if (open->device != device || open->is_settled)
    return;
  open->is_settled = TRUE;
  open->is_named = is_named;
  if (next) {
    gst_caps_replace(&open->caps[FALSE], readable);
    gst_caps_replace(&open->caps[TRUE], writable);
    open->next = g_steal_pointer(&next);
  }
}

static gboolean move(gpointer self, GError **error)
{
  Opened *open = &PRIVATE(self)->open;
  gst_xpu_element_find_next_device(self);
  GST_OBJECT_LOCK(self);
  open->is_settled = TRUE;
  Opened next = {.device = g_steal_pointer(&open->next), .is_named = open->is_named, .is_settled = TRUE};
  GST_OBJECT_UNLOCK(self);
  if (!next.device)
    return TRUE;
  GST_INFO_OBJECT(self, "moves from %s to %s", open->device->member.name, next.device->member.name);
  next.runtime = gst_object_ref(open->runtime);
  stop(self);
  use_device(self, next);
  return GST_XPU_ELEMENT_GET_CLASS(self)->start(self, error);
}

gboolean gst_xpu_element_settle(gpointer self, GError **error)
{
  if (!move(self, error))
    return FALSE;
  g_autoptr(XpuModel) model = g_steal_pointer(&PRIVATE(self)->awaited);
  return !model || xpu_model_wait(model, PRIVATE(self)->provider, error);
}

void gst_xpu_element_await(gpointer self, XpuModel *model)
{
  const XpuProvider *provider = PRIVATE(self)->provider;
  if (provider && g_atomic_int_get(&provider->defers) && !PRIVATE(self)->awaited)
    PRIVATE(self)->awaited = xpu_model_ref(model);
}

/* By the pad too, so that upstream finds it flushing, and takes the refused caps for no error. */
static gboolean is_stopping(GstElement *element)
{
  g_autoptr(GstPad) sink = gst_element_get_static_pad(element, "sink");
  GST_XPU_OBJECT_LOCKED(element);
  return GST_STATE_TARGET(element) < GST_STATE_PAUSED && !gst_pad_is_active(sink);
}

static gboolean post_progress(XpuLoadStage stage, const char *text, gpointer self)
{
  static const GstProgressType TYPES[] = {[XPU_LOAD_BEGINS] = GST_PROGRESS_TYPE_START,
                                          [XPU_LOAD_GOES_ON] = GST_PROGRESS_TYPE_CONTINUE,
                                          [XPU_LOAD_ENDS] = GST_PROGRESS_TYPE_COMPLETE,
                                          [XPU_LOAD_FAILS] = GST_PROGRESS_TYPE_ERROR,
                                          [XPU_LOAD_IS_STOPPED] = GST_PROGRESS_TYPE_CANCELED};
  if (text)
    gst_element_post_message(self, gst_message_new_progress(self, TYPES[stage], "compile", text));
  return !is_stopping(self);
}

static gboolean runs_models(GstXpuElement *self)
{
  return g_object_class_find_property(G_OBJECT_GET_CLASS(self), "provider") != NULL;
}

static gboolean choose_provider(GstXpuElement *self, GError **error)
{
  GstXpuElementPrivate *priv = PRIVATE(self);
  if (!runs_models(self))
    return TRUE;
  g_autofree char *device = NULL, *name = NULL;
  g_autoptr(GstStructure) options = NULL;
  g_object_get(self, "device", &device, "provider", &name, "provider-options", &options, NULL);
  if (!xpu_provider_choose(device, name, options, &priv->provider, error))
    return FALSE;
  if (priv->provider) {
    priv->provider->watcher = post_progress;
    priv->provider->watcher_data = self;
    priv->provider->defers = TRUE;
  }
  return TRUE;
}

/* Models that other elements share may keep the provider. */
static void finish(GstXpuElement *self)
{
  stop(self);
  g_autoptr(XpuProvider) provider = g_steal_pointer(&PRIVATE(self)->provider);
  if (provider)
    provider->watcher = NULL;
}

static gboolean start(GstXpuElement *self)
{
  g_autoptr(GError) error = NULL;
  if (!choose_provider(self, &error) || !GST_XPU_ELEMENT_GET_CLASS(self)->start(self, &error)) {
    finish(self);
    gst_xpu_post_error(GST_ELEMENT(self), error);
    return FALSE;
  }
  XpuProvider *provider = PRIVATE(self)->provider;
  if (provider)
    g_atomic_int_set(&provider->defers, FALSE);
  g_autofree char *wanted = copy_device_name(self);
  g_autofree char *notice =
      runs_models(self) ? xpu_device_take_notice(PRIVATE(self)->open.device, wanted, provider) : NULL;
  if (notice)
    GST_ELEMENT_WARNING(self, RESOURCE, NOT_FOUND, ("%s", notice), (NULL));
  return TRUE;
}

XpuDevice *gst_xpu_element_device(gpointer self)
{
  return PRIVATE(self)->open.device;
}

XpuProvider *gst_xpu_element_provider(gpointer self)
{
  return PRIVATE(self)->provider;
}

XpuStream *gst_xpu_element_stream(gpointer self)
{
  return PRIVATE(self)->open.stream;
}

GstCaps *gst_xpu_element_caps(gpointer self, gboolean writes)
{
  GST_XPU_OBJECT_LOCKED(self);
  GstCaps *caps = PRIVATE(self)->open.caps[writes];
  return caps ? gst_caps_ref(caps) : gst_pad_template_get_caps(gst_element_get_pad_template(self, "sink"));
}

gboolean gst_xpu_element_answer_context(gpointer self, GstPad *pad, GstQuery *query)
{
  const Opened *open = &PRIVATE(self)->open;
  if (GST_QUERY_TYPE(query) != GST_QUERY_CONTEXT)
    return FALSE;
  GST_OBJECT_LOCK(self);
  const XpuDevice *device = open->next ? open->next : open->device;
  gboolean is_answered = device && gst_xpu_context_answer(query, open->runtime, device, open->is_named);
  g_autofree char *name = g_strdup(device ? xpu_device_info(device)->name : PRIVATE(self)->device_name);
  GST_OBJECT_UNLOCK(self);
  return is_answered || (GST_PAD_IS_SINK(pad) && gst_xpu_device_answer_vulkan(self, name, query));
}

void gst_xpu_element_set_ended(gpointer self, gboolean has_ended)
{
  if (xpu_stream_set_ended(PRIVATE(self)->open.stream, has_ended))
    gst_xpu_post_final_stats(self, PRIVATE(self)->open.runtime);
}

gboolean gst_xpu_element_check_download(GstElement *element, const XpuTransfer *transfer)
{
  g_autoptr(GError) error = NULL;
  GST_OBJECT_LOCK(element);
  if (PRIVATE(element)->open.stream)
    xpu_stream_count_transfer(PRIVATE(element)->open.stream, transfer, TRUE, &error);
  GST_OBJECT_UNLOCK(element);
  if (error)
    gst_xpu_post_error(element, error);
  return !error;
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition)
{
  gboolean starts = transition == GST_STATE_CHANGE_READY_TO_PAUSED;
  if (starts && !start(GST_XPU_ELEMENT(element)))
    return GST_STATE_CHANGE_FAILURE;
  GstStateChangeReturn result =
      GST_ELEMENT_CLASS(gst_xpu_element_parent_class)->change_state(element, transition);
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY || (starts && result == GST_STATE_CHANGE_FAILURE))
    finish(GST_XPU_ELEMENT(element));
  return result;
}

static void finalize(GObject *object)
{
  gst_xpu_properties_clear(object);
  G_OBJECT_CLASS(gst_xpu_element_parent_class)->finalize(object);
}

static void gst_xpu_element_class_init(GstXpuElementClass *klass)
{
  G_OBJECT_CLASS(klass)->finalize = finalize;
  GST_ELEMENT_CLASS(klass)->change_state = change_state;
  gst_xpu_properties_install(
      klass, GstXpuElement_private_offset,
      (GstXpuProperty[]){
          {offsetof(GstXpuElementPrivate, device_name),
           g_param_spec_string("device", "Device",
                               "auto, cpu, npu, or a name that `gst-xpu-1.0 doctor` lists, such as gpu0",
                               "auto", GST_XPU_READY)},
          {0}});
}

static void gst_xpu_element_init(GstXpuElement *self)
{
}
