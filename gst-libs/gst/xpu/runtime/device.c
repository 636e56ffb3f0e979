#include "runtime/device.h"

#include "base/clock.h"
#include "runtime/queue.h"

GArray *xpu_device_list(GError **error)
{
  return xpu_gpu_list(error);
}

static gboolean means_auto(const char *name)
{
  return !name || g_str_equal(name, "auto");
}

/* Takes @gpu's reference only when it makes a new device. */
static XpuDevice *find_or_add(XpuRuntime *runtime, XpuGpu **gpu)
{
  XPU_LOCKED(&runtime->lock);
  for (guint i = 0; i < runtime->devices->len; i++) {
    XpuDevice *device = runtime->devices->pdata[i];
    if (device->gpu == *gpu) {
      device->member.users++;
      return device;
    }
  }
  /* A lost device gives up its name and its place in the statistics to the one that follows it. */
  for (guint i = runtime->devices->len; i-- > 0;)
    if (g_str_equal(((XpuMember *)runtime->devices->pdata[i])->name, xpu_gpu_info(*gpu)->name))
      g_ptr_array_remove_index(runtime->devices, i);
  XpuDevice *device = g_new0(XpuDevice, 1);
  device->runtime = xpu_runtime_ref(runtime);
  device->gpu = g_steal_pointer(gpu);
  device->pool = xpu_pool_new(device->gpu);
  device->queue = xpu_queue_new(device);
  xpu_tally_init(&device->work, XPU_N_DEVICE_SUMS, xpu_now());
  xpu_members_add(runtime->devices, &device->member, xpu_device_info(device)->name);
  return device;
}

XpuDevice *xpu_runtime_open_device(XpuRuntime *runtime, const char *name, GError **error)
{
  XpuGpu *gpu = xpu_gpu_open(!name || xpu_provider_is_device(name) ? "auto" : name, error);
  XpuDevice *device = gpu ? find_or_add(runtime, &gpu) : NULL;
  xpu_gpu_close(gpu);
  return device;
}

XpuDevice *xpu_device_open(const char *name, GError **error)
{
  g_autoptr(XpuRuntime) runtime = xpu_runtime_new();
  return xpu_runtime_open_device(runtime, name, error);
}

XpuDevice *xpu_device_ref(XpuDevice *device)
{
  return xpu_member_ref(device->runtime, &device->member);
}

void xpu_device_unref(XpuDevice *device)
{
  if (!device || !xpu_member_release(device->runtime, device->runtime->devices, &device->member))
    return;
  xpu_queue_close(device->queue);
  if (device->npu) {
    xpu_npu_close(device->npu->npu);
    xpu_tally_clear(&device->npu->busy_ns);
    g_free(device->npu);
  }
  xpu_pool_free(device->pool);
  xpu_gpu_close(device->gpu);
  xpu_tally_clear(&device->work);
  xpu_runtime_unref(device->runtime);
  g_free(device->warning);
  g_free(device);
}

XpuNpu *xpu_device_open_npu(XpuDevice *device, GError **error)
{
  g_autoptr(XpuNpu) npu = xpu_npu_open(NULL, error);
  if (!npu)
    return NULL;
  XPU_LOCKED(&device->runtime->lock);
  if (!device->npu) {
    device->npu = g_memdup2(&(XpuNpuUse){g_steal_pointer(&npu)}, sizeof(XpuNpuUse));
    xpu_tally_init(&device->npu->busy_ns, 1, xpu_now());
  }
  return device->npu->npu;
}

void xpu_device_account_npu(XpuDevice *device, const char *name, gint64 start, gint64 end)
{
  XpuSpan span = {XPU_NPU_NAME, g_intern_string(name), start, end};
  XPU_LOCKED(&device->runtime->lock);
  device->npu->busy_ns.totals[0] += (double)(end - start);
  xpu_trace_add(device->runtime->trace, span);
}

char *xpu_device_take_notice(const XpuDevice *device, const char *name, const XpuProvider *provider)
{
  static int given;
  const XpuGpuInfo *info = xpu_device_info(device);
  if (!means_auto(name) || !info->limits.is_cpu || (provider && !provider->is_optional) ||
      !g_atomic_int_compare_and_exchange(&given, FALSE, TRUE))
    return NULL;
  if (provider)
    return g_strdup(
        "No GPU was found, so models run on the CPU, with ONNX Runtime. See `gst-xpu-1.0 doctor`.");
  return g_strdup_printf(
      "No GPU was found, so models run slowly on the CPU, with %s. See `gst-xpu-1.0 doctor`.",
      info->description);
}

void xpu_device_add_warning(XpuDevice *device, const char *warning)
{
  XPU_LOCKED(&device->runtime->lock);
  g_autofree char *earlier = device->warning;
  g_atomic_pointer_set(&device->warning,
                       earlier ? g_strjoin(" ", earlier, warning, NULL) : g_strdup(warning));
}

char *xpu_device_take_warning(XpuDevice *device)
{
  if (!g_atomic_pointer_get(&device->warning)) /* Every submission asks. */
    return NULL;
  XPU_LOCKED(&device->runtime->lock);
  char *warning = device->warning;
  g_atomic_pointer_set(&device->warning, NULL);
  return warning;
}
