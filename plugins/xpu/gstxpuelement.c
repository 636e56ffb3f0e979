#include "gstxpuelement.h"

#include "gstxpucontext.h"
#include "gstxpuelements.h"
#include "gstxpuerror.h"

/* All under the object lock, though the streaming threads may read the last five without it. */
typedef struct {
  GHashTable *values; /* GParamSpec -> GValue, of the properties that were set */
  GstXpuRuntime *runtime;
  XpuDevice *device;
  XpuStream *stream;
  GstCaps *caps[2];
} GstXpuElementPrivate;

G_DEFINE_ABSTRACT_TYPE_WITH_PRIVATE(GstXpuElement, gst_xpu_element, GST_TYPE_ELEMENT)

#define PRIVATE(self) ((GstXpuElementPrivate *)gst_xpu_element_get_instance_private(GST_XPU_ELEMENT(self)))
#define OBJECT_LOCKED(self) XPU_LOCKED(GST_OBJECT_GET_LOCK(self))

static void value_free(gpointer value)
{
  g_value_unset(value);
  g_free(value);
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GValue *copy = g_value_init(g_new0(GValue, 1), G_VALUE_TYPE(value));
  g_value_copy(value, copy);
  OBJECT_LOCKED(object);
  g_hash_table_insert(PRIVATE(object)->values, spec, copy);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  OBJECT_LOCKED(object);
  const GValue *stored = g_hash_table_lookup(PRIVATE(object)->values, spec);
  g_value_copy(stored ? stored : g_param_spec_get_default_value(spec), value);
}

void gst_xpu_element_revert_property(gpointer self, const char *name, const GValue *rejected,
                                     const GValue *earlier)
{
  GParamSpec *spec = g_object_class_find_property(G_OBJECT_GET_CLASS(self), name);
  GST_OBJECT_LOCK(self);
  GValue *stored = g_hash_table_lookup(PRIVATE(self)->values, spec);
  gboolean reverts = stored && gst_value_compare(stored, rejected) == GST_VALUE_EQUAL;
  if (reverts)
    g_value_copy(earlier, stored);
  GST_OBJECT_UNLOCK(self);
  if (reverts)
    g_object_notify_by_pspec(self, spec);
}

void gst_xpu_element_class_add_properties(gpointer klass, GParamSpec *const *specs)
{
  G_OBJECT_CLASS(klass)->set_property = set_property;
  G_OBJECT_CLASS(klass)->get_property = get_property;
  for (; *specs; specs++)
    g_object_class_install_property(klass, 1, *specs);
}

void gst_xpu_element_class_add_pads(gpointer klass)
{
  g_autoptr(GstCaps) caps = gst_caps_from_string(XPU_FRAME_CAPS);
  gst_element_class_add_pad_template(klass, gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, caps));
  gst_element_class_add_pad_template(klass, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, caps));
}

/* Leaves the old ones in @other. */
static void swap_state(GstXpuElement *self, GstXpuElementPrivate *other)
{
  OBJECT_LOCKED(self);
  GstXpuElementPrivate before = *PRIVATE(self);
  other->values = before.values;
  *PRIVATE(self) = *other;
  *other = before;
}

gboolean gst_xpu_element_open(GstXpuElement *self, GError **error)
{
  g_autofree char *name = gst_element_get_name(self), *wanted = NULL;
  g_autoptr(GstElement) top = gst_xpu_context_top(GST_ELEMENT(self));
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_context_find_runtime(GST_ELEMENT(self));
  g_object_get(self, "device", &wanted, NULL);
  XpuDevice *device = gst_xpu_context_open_device(GST_ELEMENT(self), runtime, wanted, error);
  if (!device)
    return FALSE;
  swap_state(
      self, &(GstXpuElementPrivate){NULL,
                                    g_steal_pointer(&runtime),
                                    device,
                                    xpu_stream_new(device, name, top),
                                    {xpu_caps_for_device(device, FALSE), xpu_caps_for_device(device, TRUE)}});
  GST_XPU_ELEMENT_GET_CLASS(self)->set_device(self, device);
  return TRUE;
}

static void stop(GstXpuElement *self)
{
  GstXpuElementPrivate old = {0};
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
  g_autofree char *wanted = NULL;
  if (!GST_XPU_ELEMENT_GET_CLASS(self)->start(self, &error)) {
    stop(self);
    gst_xpu_post_error(GST_ELEMENT(self), error);
    return FALSE;
  }
  g_object_get(self, "device", &wanted, NULL);
  g_autofree char *notice = xpu_device_take_notice(PRIVATE(self)->device, wanted);
  if (notice)
    GST_ELEMENT_WARNING(self, RESOURCE, NOT_FOUND, ("%s", notice), (NULL));
  return TRUE;
}

XpuDevice *gst_xpu_element_device(gpointer self)
{
  return PRIVATE(self)->device;
}

XpuStream *gst_xpu_element_stream(gpointer self)
{
  return PRIVATE(self)->stream;
}

GstCaps *gst_xpu_element_caps(gpointer self, gboolean writes)
{
  OBJECT_LOCKED(self);
  GstCaps *caps = PRIVATE(self)->caps[writes];
  return caps ? gst_caps_ref(caps) : gst_pad_template_get_caps(gst_element_get_pad_template(self, "sink"));
}

gboolean gst_xpu_element_answer_context(gpointer self, GstQuery *query)
{
  OBJECT_LOCKED(self);
  return PRIVATE(self)->device &&
         gst_xpu_context_answer(query, PRIVATE(self)->runtime, PRIVATE(self)->device);
}

void gst_xpu_element_set_ended(gpointer self, gboolean has_ended)
{
  if (xpu_stream_set_ended(PRIVATE(self)->stream, has_ended))
    gst_xpu_post_final_stats(self, PRIVATE(self)->runtime);
}

gboolean gst_xpu_element_check_download(GstElement *element, const XpuPassage *passage)
{
  g_autoptr(GError) error = NULL;
  GST_OBJECT_LOCK(element);
  if (PRIVATE(element)->stream)
    xpu_stream_count_passage(PRIVATE(element)->stream, passage, TRUE, &error);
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
  g_hash_table_unref(PRIVATE(object)->values);
  G_OBJECT_CLASS(gst_xpu_element_parent_class)->finalize(object);
}

static void gst_xpu_element_class_init(GstXpuElementClass *klass)
{
  G_OBJECT_CLASS(klass)->finalize = finalize;
  GST_ELEMENT_CLASS(klass)->change_state = change_state;
  gst_xpu_element_class_add_properties(
      klass,
      (GParamSpec *[]){g_param_spec_string("device", "Device",
                                           "auto, or a name that `gst-xpu-1.0 doctor` lists, such as gpu0",
                                           "auto", GST_XPU_READY),
                       NULL});
}

static void gst_xpu_element_init(GstXpuElement *self)
{
  PRIVATE(self)->values = g_hash_table_new_full(NULL, NULL, NULL, value_free);
}
