#include "runtime/device-choice.h"

#include "base/log.h"
#include "runtime/stream.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_DEVICE)

static guint count_streams(XpuRuntime *runtime, const XpuGpuInfo *info)
{
  XPU_LOCKED(&runtime->lock);
  guint count = 0;
  for (guint i = 0; i < runtime->streams->len; i++)
    count += !g_strcmp0(((XpuStream *)runtime->streams->pdata[i])->device, info->name);
  return count;
}

static const XpuGpuInfo *pick(XpuRuntime *runtime, const GArray *list)
{
  const XpuGpuInfo *best = &g_array_index(list, XpuGpuInfo, 0);
  for (guint i = 0; i < list->len; i++) {
    const XpuGpuInfo *info = &g_array_index(list, XpuGpuInfo, i);
    if (info->problem)
      continue;
    gboolean is_equal = g_str_equal(info->description, best->description);
    if (best->problem || info->preference > best->preference ||
        (is_equal && count_streams(runtime, info) < count_streams(runtime, best)))
      best = info;
  }
  return best;
}

XpuDevice *xpu_device_choice_open(XpuRuntime *runtime, GError **error)
{
  g_autoptr(GArray) list = xpu_device_list(error);
  if (!list)
    return NULL;
  const XpuGpuInfo *info = pick(runtime, list);
  GST_INFO("auto takes %s of %u devices, since it is of the best kind, and has the fewest streams",
           info->name, list->len);
  return xpu_runtime_open_device(runtime, info->name, error);
}
