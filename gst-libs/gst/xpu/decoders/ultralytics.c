#include "decoders/ultralytics.h"

#include "decoders/labels.h"
#include "decoders/names.h"

const char *xpu_ultralytics_task(const XpuNetwork *network)
{
  static const char *const TASKS[] = {"detect", "segment", "pose", "obb", "classify", NULL};
  const char *task = xpu_network_metadata(network, "task");
  return task && g_strv_contains(TASKS, task) ? task : NULL;
}

gboolean xpu_ultralytics_is_detr(const XpuNetwork *network)
{
  const char *description = xpu_network_metadata(network, "description");
  g_autofree char *lower = g_ascii_strdown(description ? description : "", -1);
  return xpu_ultralytics_task(network) &&
         (!g_strcmp0(xpu_network_metadata(network, "head"), "RTDETRDecoder") || strstr(lower, "rtdetr") ||
          strstr(lower, "rt-detr"));
}

GArray *xpu_ultralytics_labels(const XpuNetwork *network, GError **error)
{
  g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
  g_autoptr(GError) fault = NULL;
  const char *text = xpu_network_metadata(network, "names");
  if (!text || text[strspn(text, " \t\n")] != '{' || xpu_names_parse_python(text, names, &fault))
    return xpu_labels_from_names(names);
  xpu_network_fail(network, error, "in the \"names\" of its metadata, %s. Set labels-file.", fault->message);
  return NULL;
}
