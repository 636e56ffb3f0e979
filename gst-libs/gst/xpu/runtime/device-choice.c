#include "runtime/device-choice.h"

#include "base/log.h"
#include "runtime/stream.h"

#include <sys/stat.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_DEVICE)

static guint count_streams(XpuRuntime *runtime, const XpuGpuInfo *info)
{
  XPU_LOCKED(&runtime->lock);
  guint count = 0;
  for (guint i = 0; i < runtime->streams->len; i++)
    count += !g_strcmp0(((XpuStream *)runtime->streams->pdata[i])->device, info->name);
  return count;
}

const XpuGpuInfo *xpu_device_choice_pick(XpuRuntime *runtime, const GArray *list, dev_t drm_node)
{
  const XpuGpuInfo *best = &g_array_index(list, XpuGpuInfo, 0);
  for (guint i = 0; i < list->len; i++) {
    const XpuGpuInfo *info = &g_array_index(list, XpuGpuInfo, i);
    if (info->problem)
      continue;
    if (drm_node && info->drm_node == drm_node)
      return info;
    gboolean is_equal = g_str_equal(info->description, best->description);
    if (best->problem || info->preference > best->preference ||
        (is_equal && count_streams(runtime, info) < count_streams(runtime, best)))
      best = info;
  }
  return best;
}

XpuDevice *xpu_device_choice_open(XpuRuntime *runtime, const char *drm_path, GError **error)
{
  g_autoptr(GArray) list = xpu_device_list(error);
  struct stat node;
  dev_t drm_node = drm_path && stat(drm_path, &node) == 0 ? node.st_rdev : 0;
  if (!list)
    return NULL;
  const XpuGpuInfo *info = xpu_device_choice_pick(runtime, list, drm_node);
  GST_INFO("auto takes %s of %u devices, since %s", info->name, list->len,
           drm_node && info->drm_node == drm_node ? "the frames come from it"
                                                  : "it is of the best kind, and has the fewest streams");
  return xpu_runtime_open_device(runtime, info->name, error);
}
