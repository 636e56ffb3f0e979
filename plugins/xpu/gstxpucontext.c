#include "gstxpucontext.h"

#include "frames/peers.h"

GstElement *gst_xpu_context_top(GstElement *element)
{
  GstObject *top = gst_object_ref(element);
  for (GstObject *parent; (parent = gst_object_get_parent(top)); top = parent)
    gst_object_unref(top);
  return GST_ELEMENT(top);
}

static GstContext *ask_neighbours(GstElement *element)
{
  GstContext *context = xpu_peers_find_context(element, "src", GST_XPU_RUNTIME_CONTEXT_TYPE);
  return context ? context : xpu_peers_find_context(element, "sink", GST_XPU_RUNTIME_CONTEXT_TYPE);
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

gboolean gst_xpu_context_answer(GstQuery *query, GstXpuRuntime *runtime, const XpuDevice *device,
                                gboolean is_named)
{
  const char *type;
  if (GST_QUERY_TYPE(query) != GST_QUERY_CONTEXT || !gst_query_parse_context_type(query, &type) ||
      g_strcmp0(type, GST_XPU_RUNTIME_CONTEXT_TYPE) != 0)
    return FALSE;
  g_autoptr(GstContext) context = xpu_runtime_make_context(runtime, FALSE);
  gst_structure_set(gst_context_writable_structure(context), "device", G_TYPE_STRING,
                    xpu_device_info(device)->name, "is-named", G_TYPE_BOOLEAN, is_named, NULL);
  gst_query_set_context(query, context);
  return TRUE;
}
