#include "gstxpucontext.h"

#include "runtime/device-choice.h"

/* What the VA decoders and postprocessor share. It has the path of their DRM node. */
static const char VA_CONTEXT_TYPE[] = "gst.va.display.handle";

GstElement *gst_xpu_context_top(GstElement *element)
{
  GstObject *top = gst_object_ref(element);
  for (GstObject *parent; (parent = gst_object_get_parent(top)); top = parent)
    gst_object_unref(top);
  return GST_ELEMENT(top);
}

static GstContext *ask_pad(GstElement *element, const char *name, const char *type)
{
  g_autoptr(GstPad) pad = gst_element_get_static_pad(element, name);
  g_autoptr(GstQuery) query = gst_query_new_context(type);
  GstContext *context = NULL;
  if (pad && gst_pad_peer_query(pad, query))
    gst_query_parse_context(query, &context);
  return context ? gst_context_ref(context) : NULL;
}

static GstContext *ask_neighbours(GstElement *element)
{
  GstContext *context = ask_pad(element, "src", GST_XPU_RUNTIME_CONTEXT_TYPE);
  return context ? context : ask_pad(element, "sink", GST_XPU_RUNTIME_CONTEXT_TYPE);
}

static GstXpuRuntime *own_runtime(GstElement *element)
{
  g_autoptr(GstContext) context = gst_element_get_context(element, GST_XPU_RUNTIME_CONTEXT_TYPE);
  return context ? gst_xpu_runtime_from_context(context) : NULL;
}

/* Kept on the pipeline, so elements that start at once agree with no lock held over a message. */
static GstXpuRuntime *default_runtime(GstElement *element)
{
  static GMutex lock;
  g_autoptr(GstElement) top = gst_xpu_context_top(element);
  XPU_LOCKED(&lock);
  if (!g_object_get_data(G_OBJECT(top), GST_XPU_RUNTIME_CONTEXT_TYPE))
    g_object_set_data_full(G_OBJECT(top), GST_XPU_RUNTIME_CONTEXT_TYPE, xpu_runtime_new_unobserved(),
                           gst_object_unref);
  return gst_object_ref(g_object_get_data(G_OBJECT(top), GST_XPU_RUNTIME_CONTEXT_TYPE));
}

GstXpuRuntime *gst_xpu_context_find_runtime(GstElement *element)
{
  GstXpuRuntime *runtime = own_runtime(element);
  g_autoptr(GstContext) neighbours = runtime ? NULL : ask_neighbours(element);
  if (runtime || (neighbours && (runtime = gst_xpu_runtime_from_context(neighbours))))
    return runtime;
  gst_element_post_message(element,
                           gst_message_new_need_context(GST_OBJECT(element), GST_XPU_RUNTIME_CONTEXT_TYPE));
  if ((runtime = own_runtime(element)))
    return runtime;
  runtime = default_runtime(element);
  gst_element_post_message(
      element, gst_message_new_have_context(GST_OBJECT(element), xpu_runtime_make_context(runtime, FALSE)));
  return runtime;
}

static char *find_drm_path(GstElement *element)
{
  g_autoptr(GstContext) context = ask_pad(element, "sink", VA_CONTEXT_TYPE);
  g_autoptr(GstObject) display = NULL;
  char *path = NULL;
  if (context &&
      gst_structure_get(gst_context_get_structure(context), "gst-display", GST_TYPE_OBJECT, &display, NULL) &&
      display && g_object_class_find_property(G_OBJECT_GET_CLASS(display), "path"))
    g_object_get(display, "path", &path, NULL);
  return path;
}

XpuDevice *gst_xpu_context_open_device(GstElement *element, GstXpuRuntime *runtime, const char *name,
                                       GError **error)
{
  if (name && !g_str_equal(name, "auto"))
    return xpu_runtime_open_device(xpu_runtime_of(runtime), name, error);
  g_autoptr(GstContext) neighbours = ask_neighbours(element);
  name = neighbours ? gst_structure_get_string(gst_context_get_structure(neighbours), "device") : NULL;
  if (name)
    return xpu_runtime_open_device(xpu_runtime_of(runtime), name, error);
  g_autofree char *drm_path = find_drm_path(element);
  return xpu_device_choice_open(xpu_runtime_of(runtime), drm_path, error);
}

gboolean gst_xpu_context_answer(GstQuery *query, GstXpuRuntime *runtime, const XpuDevice *device)
{
  const char *type;
  if (GST_QUERY_TYPE(query) != GST_QUERY_CONTEXT || !gst_query_parse_context_type(query, &type) ||
      g_strcmp0(type, GST_XPU_RUNTIME_CONTEXT_TYPE) != 0)
    return FALSE;
  g_autoptr(GstContext) context = xpu_runtime_make_context(runtime, FALSE);
  gst_structure_set(gst_context_writable_structure(context), "device", G_TYPE_STRING,
                    xpu_device_info(device)->name, NULL);
  gst_query_set_context(query, context);
  return TRUE;
}
