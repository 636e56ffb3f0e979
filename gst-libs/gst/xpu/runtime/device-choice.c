#include "runtime/device-choice.h"

#include "base/error.h"
#include "base/log.h"
#include "base/switches.h"
#include "ort/library.h"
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

static gboolean has_only_software(void)
{
  g_autoptr(GArray) list = xpu_device_list(NULL);
  guint usable[2] = {0}; /* by whether it is a CPU */
  for (guint i = 0; list && i < list->len; i++) {
    const XpuGpuInfo *info = &g_array_index(list, XpuGpuInfo, i);
    usable[info->limits.is_cpu != FALSE] += !info->problem;
  }
  return usable[TRUE] && !usable[FALSE];
}

gboolean xpu_provider_choose(const char *device, const char *name, const GstStructure *options,
                             XpuProvider **provider, GError **error)
{
  *provider = NULL;
  if (xpu_provider_is_device(device) || (name && *name))
    return (*provider = xpu_provider_new(device, name, options, error)) != NULL;
  if (options && gst_structure_n_fields(options))
    return xpu_fail(error, XPU_ERROR_INVALID, "provider-options needs a provider, or the device cpu or npu");
  if ((device && !g_str_equal(device, "auto")) || xpu_switched_off(XPU_SWITCH_ONNXRUNTIME) ||
      !has_only_software())
    return TRUE;
  g_autoptr(GError) absence = NULL;
  if ((*provider = xpu_provider_new("cpu", NULL, NULL, &absence))) {
    GST_INFO("auto leaves networks to ONNX Runtime, since Vulkan has only the CPU");
    (*provider)->is_optional = TRUE;
    return TRUE;
  }
  GST_INFO("auto keeps to Vulkan: %s", absence->message);
  return !xpu_ort_is_named() || xpu_fail(error, absence->code, "%s", absence->message);
}
