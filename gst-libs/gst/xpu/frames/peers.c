#include "frames/peers.h"

#include "base/error.h"

#include <dlfcn.h>

gboolean xpu_peers_load(const char *library, const XpuSymbol *symbols, GError **error)
{
  void *handle = dlopen(library, RTLD_LAZY);
  while (handle && symbols->name && (*(void **)symbols->address = dlsym(handle, symbols->name)))
    symbols++;
  return !symbols->name ||
         xpu_fail(error, XPU_ERROR_UNSUPPORTED, "%s cannot be loaded: %s", library, dlerror());
}

GstContext *xpu_peers_find_context(GstElement *element, const char *pad, const char *type)
{
  g_autoptr(GstPad) own = gst_element_get_static_pad(element, pad);
  g_autoptr(GstQuery) query = gst_query_new_context(type);
  GstContext *context = NULL;
  if (own && gst_pad_peer_query(own, query))
    gst_query_parse_context(query, &context);
  return context ? gst_context_ref(context) : NULL;
}

GstObject *xpu_peers_find_object(GstElement *element, const char *pad, const char *type, const char *field)
{
  g_autoptr(GstContext) context = xpu_peers_find_context(element, pad, type);
  const GValue *value = context ? gst_structure_get_value(gst_context_get_structure(context), field) : NULL;
  return value && G_VALUE_HOLDS(value, GST_TYPE_OBJECT) ? g_value_dup_object(value) : NULL;
}
