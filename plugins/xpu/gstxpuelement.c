#include "gstxpuelement.h"

#include "gstxpucontext.h"
#include "gstxpuelements.h"
#include "gstxpuerror.h"

#define GST_CAT_DEFAULT xpu_log_category_of(self)

/* What it has between opening and stopping. */
typedef struct {
  GstXpuRuntime *runtime;
  XpuDevice *device;
  XpuStream *stream;
  GstCaps *caps[2]; /* that it can read, and write */
} Opened;

/* Under the object lock, though the streaming threads may read @open without it. */
typedef struct {
  char *device_name;
  Opened open;
} GstXpuElementPrivate;

G_DEFINE_ABSTRACT_TYPE_WITH_PRIVATE(GstXpuElement, gst_xpu_element, GST_TYPE_ELEMENT)

#define PRIVATE(self) ((GstXpuElementPrivate *)gst_xpu_element_get_instance_private(GST_XPU_ELEMENT(self)))

void gst_xpu_element_class_add_pads(gpointer klass)
{
  g_autoptr(GstCaps) caps = xpu_caps_for_device(NULL, FALSE);
  gst_element_class_add_pad_template(klass, gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, caps));
  gst_element_class_add_pad_template(klass, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, caps));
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

gboolean gst_xpu_element_open(GstXpuElement *self, GError **error)
{
  g_autofree char *name = gst_element_get_name(self), *wanted = copy_device_name(self);
  g_autoptr(GstElement) top = gst_xpu_context_top(GST_ELEMENT(self));
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_context_find_runtime(GST_ELEMENT(self));
  XpuDevice *device = gst_xpu_context_open_device(GST_ELEMENT(self), runtime, wanted, error);
  if (!device)
    return FALSE;
  Opened open = {.runtime = g_steal_pointer(&runtime),
                 .device = device,
                 .stream = xpu_stream_new(device, name, top),
                 .caps = {xpu_caps_for_device(device, FALSE), xpu_caps_for_device(device, TRUE)}};
  GST_INFO_OBJECT(self, "device=%s is %s, in %" GST_PTR_FORMAT, GST_STR_NULL(wanted), device->member.name,
                  open.runtime);
  GST_DEBUG_OBJECT(self, "it can read %" GST_PTR_FORMAT, open.caps[FALSE]);
  GST_DEBUG_OBJECT(self, "it can write %" GST_PTR_FORMAT, open.caps[TRUE]);
  swap_state(self, &open);
  GST_XPU_ELEMENT_GET_CLASS(self)->set_device(self, device);
  return TRUE;
}

static void stop(GstXpuElement *self)
{
  Opened old = {0};
  GST_XPU_ELEMENT_GET_CLASS(self)->stop(self);
  GST_XPU_ELEMENT_GET_CLASS(self)->set_device(self, NULL);
  swap_state(self, &old);
  gst_clear_caps(&old.caps[0]);
  gst_clear_caps(&old.caps[1]);
  if (old.stream)
    xpu_stream_close(old.stream);
  xpu_device_unref(old.device);
  gst_clear_object(&old.runtime);
}

static gboolean start(GstXpuElement *self)
{
  g_autoptr(GError) error = NULL;
  if (!GST_XPU_ELEMENT_GET_CLASS(self)->start(self, &error)) {
    stop(self);
    gst_xpu_post_error(GST_ELEMENT(self), error);
    return FALSE;
  }
  g_autofree char *wanted = copy_device_name(self);
  g_autofree char *notice = xpu_device_take_notice(PRIVATE(self)->open.device, wanted);
  if (notice)
    GST_ELEMENT_WARNING(self, RESOURCE, NOT_FOUND, ("%s", notice), (NULL));
  return TRUE;
}

XpuDevice *gst_xpu_element_device(gpointer self)
{
  return PRIVATE(self)->open.device;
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

gboolean gst_xpu_element_answer_context(gpointer self, GstQuery *query)
{
  GST_XPU_OBJECT_LOCKED(self);
  return PRIVATE(self)->open.device &&
         gst_xpu_context_answer(query, PRIVATE(self)->open.runtime, PRIVATE(self)->open.device);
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
    stop(GST_XPU_ELEMENT(element));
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
      (GstXpuProperty[]){{offsetof(GstXpuElementPrivate, device_name),
                          g_param_spec_string("device", "Device",
                                              "auto, or a name that `gst-xpu-1.0 doctor` lists, such as gpu0",
                                              "auto", GST_XPU_READY)},
                         {0}});
}

static void gst_xpu_element_init(GstXpuElement *self)
{
}
