#include "gstxpudevice.h"

#include "api/private.h"
#include "base/log.h"
#include "frames/cuda.h"
#include "frames/gst-vulkan.h"
#include "frames/peers.h"
#include "runtime/device-choice.h"

#include <sys/stat.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_DEVICE)

static gboolean va_display_is_on(GstObject *display, const XpuGpuInfo *gpu)
{
  g_autofree char *path = NULL;
  struct stat node;
  if (g_object_class_find_property(G_OBJECT_GET_CLASS(display), "path"))
    g_object_get(display, "path", &path, NULL);
  return path && gpu->drm_node && stat(path, &node) == 0 && node.st_rdev == gpu->drm_node;
}

/* The object that each family of hardware decoders shares through a context. */
static const struct {
  const char *context, *field;
  gboolean (*is_on)(GstObject *object, const XpuGpuInfo *gpu);
} DECODERS[] = {
    {"gst.va.display.handle", "gst-display", va_display_is_on},
    {XPU_CUDA_CONTEXT_TYPE, XPU_CUDA_CONTEXT_TYPE, xpu_cuda_is_on},
    {XPU_GST_VULKAN_DEVICE_CONTEXT_TYPE, XPU_GST_VULKAN_DEVICE_CONTEXT_TYPE, xpu_gst_vulkan_is_on},
};

static char *find_decoders_gpu(GstElement *element)
{
  for (guint i = 0; i < G_N_ELEMENTS(DECODERS); i++) {
    g_autoptr(GstObject) object =
        xpu_peers_find_object(element, "sink", DECODERS[i].context, DECODERS[i].field);
    g_autoptr(GArray) list = object ? xpu_device_list(NULL) : NULL;
    for (guint j = 0; list && j < list->len; j++) {
      const XpuGpuInfo *gpu = &g_array_index(list, XpuGpuInfo, j);
      if (gpu->problem || !DECODERS[i].is_on(object, gpu))
        continue;
      GST_INFO_OBJECT(element, "auto takes %s, since the frames come from it", gpu->name);
      return g_strdup(gpu->name);
    }
  }
  return NULL;
}

static char *find_neighbours_gpu(GstElement *element, gboolean only_named)
{
  for (const char *const *pad = (const char *[]){"src", "sink", NULL}; *pad; pad++) {
    g_autoptr(GstContext) context = xpu_peers_find_context(element, *pad, GST_XPU_RUNTIME_CONTEXT_TYPE);
    const GstStructure *fields = context ? gst_context_get_structure(context) : NULL;
    gboolean is_named = FALSE;
    if (fields && gst_structure_get_boolean(fields, "is-named", &is_named) && (is_named || !only_named))
      return g_strdup(gst_structure_get_string(fields, "device"));
  }
  return NULL;
}

char *gst_xpu_device_find_required(GstElement *element, gboolean *is_named)
{
  char *name = find_neighbours_gpu(element, TRUE);
  *is_named = name != NULL;
  return name ? name : find_decoders_gpu(element);
}

XpuDevice *gst_xpu_device_open_for(GstElement *element, XpuRuntime *runtime, const char *name,
                                   gboolean *is_named, GError **error)
{
  *is_named = TRUE;
  g_autofree char *chosen =
      gst_xpu_device_is_auto(name) ? gst_xpu_device_find_required(element, is_named) : g_strdup(name);
  chosen = chosen ? chosen : find_neighbours_gpu(element, FALSE);
  return chosen ? xpu_runtime_open_device(runtime, chosen, error) : xpu_device_choice_open(runtime, error);
}

static const XpuGpuInfo *find_gpu(const GArray *list, const char *name)
{
  const XpuGpuInfo *best = NULL;
  for (guint i = 0; i < list->len; i++) {
    const XpuGpuInfo *gpu = &g_array_index(list, XpuGpuInfo, i);
    gboolean suits = !gpu->problem && (gst_xpu_device_is_auto(name) || g_str_equal(name, gpu->name));
    best = suits && (!best || gpu->preference > best->preference) ? gpu : best;
  }
  return best;
}

gboolean gst_xpu_device_answer_vulkan(GstElement *element, const char *name, GstQuery *query)
{
  const char *type;
  if (GST_QUERY_TYPE(query) != GST_QUERY_CONTEXT || !gst_query_parse_context_type(query, &type) ||
      g_strcmp0(type, XPU_GST_VULKAN_DEVICE_CONTEXT_TYPE) != 0)
    return FALSE;
  /* Upstream may have one too, and then the two must agree. */
  g_autoptr(GstObject) device = xpu_peers_find_object(element, "sink", type, type);
  device = device ? device : xpu_peers_find_object(element, "src", type, type);
  g_autoptr(GArray) list = device ? NULL : xpu_device_list(NULL);
  const XpuGpuInfo *gpu = list ? find_gpu(list, name) : NULL;
  device = gpu ? xpu_gst_vulkan_new_device(element, gpu) : device;
  if (!device)
    return FALSE;
  g_autoptr(GstContext) context = gst_context_new(type, TRUE);
  g_auto(GValue) value = G_VALUE_INIT;
  g_value_set_object(g_value_init(&value, G_OBJECT_TYPE(device)), device);
  gst_structure_set_value(gst_context_writable_structure(context), type, &value);
  gst_query_set_context(query, context);
  return TRUE;
}
