#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "vulkan/private.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_DEVICE)

static GList *open_gpus;
G_LOCK_DEFINE_STATIC(open_gpus);

static gboolean choose_adapter(XpuAdapter *chosen, const char *name, GError **error)
{
  g_autoptr(GArray) adapters = xpu_adapters_list(error);
  if (!adapters)
    return FALSE;
  const XpuAdapter *best = NULL;
  g_autoptr(GString) names = g_string_new("auto");
  for (guint i = 0; i < adapters->len; i++) {
    const XpuAdapter *adapter = &g_array_index(adapters, XpuAdapter, i);
    g_assert(adapter);
    gboolean better = !best || (!adapter->info.problem &&
                                (best->info.problem || adapter->info.preference > best->info.preference));
    g_string_append_printf(names, ", %s (%s)", adapter->info.name, adapter->info.description);
    if (g_str_equal(name, "auto") ? better : g_str_equal(name, adapter->info.name))
      best = adapter;
  }
  if (!best)
    return xpu_fail(error, XPU_ERROR_DEVICE, "there is no device \"%s\". The choices are: %s.", name,
                    names->str);
  if (best->info.problem)
    return xpu_fail(error, XPU_ERROR_DEVICE, "%s (%s) cannot be used: %s", best->info.name,
                    best->info.description, best->info.problem);
  *chosen = *best;
  return TRUE;
}

static GPtrArray *list_extensions(const XpuAdapter *adapter)
{
  const struct {
    const char *name;
    gboolean wanted;
  } extensions[] = {
      {VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, adapter->info.limits.fragment_m > 0},
      {VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME, adapter->has_statistics},
      {VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME, adapter->info.imports_opaque_fds},
      {VK_EXT_EXTERNAL_MEMORY_DMA_BUF_EXTENSION_NAME, adapter->info.imports_dma_bufs},
      {VK_EXT_QUEUE_FAMILY_FOREIGN_EXTENSION_NAME, adapter->info.imports_dma_bufs},
      {VK_EXT_IMAGE_DRM_FORMAT_MODIFIER_EXTENSION_NAME, adapter->info.imports_images},
      {VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME, adapter->info.host_import_alignment > 0},
  };
  GPtrArray *names = g_ptr_array_new();
  for (guint i = 0; i < G_N_ELEMENTS(extensions); i++)
    if (extensions[i].wanted)
      g_ptr_array_add(names, (gpointer)extensions[i].name);
  return names;
}

static gboolean open_upload_queue(XpuGpu *gpu, GError **error)
{
  VkSemaphoreTypeCreateInfo counts = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, NULL,
                                      VK_SEMAPHORE_TYPE_TIMELINE};
  VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &counts};
  vkGetDeviceQueue(gpu->device, gpu->adapter.upload_family, 0, &gpu->upload_queue);
  return xpu_vk_check(gpu, vkCreateSemaphore(gpu->device, &info, NULL, &gpu->uploads), "open", error);
}

static gboolean create_device(XpuGpu *gpu, GError **error)
{
  const XpuLimits *limits = &gpu->adapter.info.limits;
  gboolean matrices = limits->fragment_m > 0, uploads_apart = gpu->adapter.info.uploads_apart;
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrix = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR, .cooperativeMatrix = VK_TRUE};
  VkPhysicalDeviceVulkan13Features v13 = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, matrices ? &matrix : NULL,
      .subgroupSizeControl = matrices, .computeFullSubgroups = matrices, .shaderIntegerDotProduct = VK_TRUE};
  VkPhysicalDeviceVulkan12Features v12 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                          gpu->adapter.has_dot4 ? &v13 : NULL,
                                          .storageBuffer8BitAccess = limits->byte_storage,
                                          .shaderInt8 = limits->byte_fragment_k > 0,
                                          .shaderFloat16 = matrices || limits->fp16_arithmetic,
                                          .hostQueryReset = VK_TRUE,
                                          .timelineSemaphore = uploads_apart,
                                          .vulkanMemoryModel = matrices,
                                          .vulkanMemoryModelDeviceScope = matrices};
  VkPhysicalDeviceVulkan11Features v11 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &v12,
                                          .storageBuffer16BitAccess = limits->fp16_storage};
  VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR, &v11, VK_TRUE};
  g_autoptr(GPtrArray) extensions = list_extensions(&gpu->adapter);
  const float priority = 1;
  const VkDeviceQueueCreateInfo queues[] = {
      {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, NULL, 0, gpu->adapter.queue_family, 1, &priority},
      {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, NULL, 0, gpu->adapter.upload_family, 1, &priority},
  };
  VkDeviceCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = gpu->adapter.has_statistics ? (void *)&statistics : &v11,
      .queueCreateInfoCount = 1 + uploads_apart,
      .pQueueCreateInfos = queues,
      .enabledExtensionCount = extensions->len,
      .ppEnabledExtensionNames = (const char **)extensions->pdata,
  };
  if (!xpu_vk_check(gpu, vkCreateDevice(gpu->adapter.handle, &info, NULL, &gpu->device), "open", error))
    return FALSE;
  vkGetDeviceQueue(gpu->device, gpu->adapter.queue_family, 0, &gpu->queue);
  return !uploads_apart || open_upload_queue(gpu, error);
}

static void gpu_free(XpuGpu *gpu)
{
  shaderc_compiler_release(gpu->compiler);
  if (!xpu_gpu_is_hung(gpu) && gpu->uploads)
    vkDestroySemaphore(gpu->device, gpu->uploads, NULL);
  if (!xpu_gpu_is_hung(gpu))
    vkDestroyDevice(gpu->device, NULL);
  g_mutex_clear(&gpu->queue_lock);
  g_mutex_clear(&gpu->export_lock);
  g_free(gpu->driver_key);
  g_free(gpu);
}

/* A CPU's driver compiles kernels as they first run. */
static gboolean read_patience(XpuGpu *gpu, GError **error)
{
  const char *text = g_getenv("GST_XPU_TIMEOUT");
  guint64 seconds = gpu->adapter.info.limits.is_cpu ? 600 : 30;
  if (text && *text && !g_ascii_string_to_unsigned(text, 10, 1, 86400, &seconds, NULL))
    return xpu_fail(error, XPU_ERROR_INVALID, "GST_XPU_TIMEOUT is from 1 to 86400 seconds, not \"%s\"", text);
  gpu->patience = (gint64)seconds * XPU_SECOND;
  return TRUE;
}

static const char *yes_or_no(gboolean is_so)
{
  return is_so ? "yes" : "no";
}

static void log_adapter(const XpuAdapter *adapter)
{
  const XpuGpuInfo *info = &adapter->info;
  const XpuLimits *limits = &info->limits;
  GST_INFO("%s is %s (%s, %04x:%04x), with the driver %s, Vulkan %s, and gst-xpu " XPU_VERSION, info->name,
           info->description, info->kind, adapter->properties.vendorID, adapter->properties.deviceID,
           info->driver, info->vulkan_version);
  GST_INFO("quirks: %s; GST_XPU_DISABLE: %s", info->quirk ? info->quirk : "none",
           g_getenv("GST_XPU_DISABLE") ? g_getenv("GST_XPU_DISABLE") : "unset");
  GST_INFO("subgroups of %d, %d registers, workgroups of %d, %d bytes of shared memory, %d compute units, "
           "%" G_GINT64_FORMAT " MiB",
           limits->subgroup_size, limits->registers, limits->max_workgroup_size, limits->shared_memory_bytes,
           limits->compute_units, info->memory_bytes >> 20);
  GST_INFO(
      "fp16 storage: %s; fp16 arithmetic: %s; cooperative matrices: %dx%dx%d in %d lanes; timestamps: %s",
      yes_or_no(limits->fp16_storage), yes_or_no(limits->fp16_arithmetic), limits->fragment_m,
      limits->fragment_n, limits->fragment_k, limits->matrix_subgroup_size, yes_or_no(info->has_timestamps));
  GST_INFO("int8 storage: %s; fast dot products: %s; cooperative matrices of int8: %d deep",
           yes_or_no(limits->byte_storage), yes_or_no(limits->fast_dot4), limits->byte_fragment_k);
  GST_INFO("imports dma-bufs: %s; tiled ones: %s; shared memory: %s; uploads while it computes: %s",
           yes_or_no(info->imports_dma_bufs), yes_or_no(info->imports_images),
           yes_or_no(info->host_import_alignment > 0), yes_or_no(info->uploads_apart));
}

static XpuGpu *gpu_new(const XpuAdapter *adapter, GError **error)
{
  XpuGpu *gpu = g_new0(XpuGpu, 1);
  log_adapter(adapter);
  gpu->adapter = *adapter;
  g_mutex_init(&gpu->queue_lock);
  g_mutex_init(&gpu->export_lock);
  if (!read_patience(gpu, error) || !create_device(gpu, error)) {
    gpu_free(gpu);
    return NULL;
  }
  const VkPhysicalDeviceProperties *properties = &adapter->properties;
  g_autofree char *uuid = g_base64_encode(properties->pipelineCacheUUID, VK_UUID_SIZE);
  gpu->driver_key = g_strdup_printf("%x %x %x %s %s", properties->vendorID, properties->deviceID,
                                    properties->driverVersion, uuid, properties->deviceName);
  gpu->compiler = shaderc_compiler_initialize();
  xpu_exit_watch();
  return gpu;
}

XpuGpu *xpu_gpu_open(const char *name, GError **error)
{
  XPU_LOCKED(&G_LOCK_NAME(open_gpus));
  XpuAdapter adapter = {0};
  XpuGpu *gpu = NULL;
  if (!choose_adapter(&adapter, name, error))
    return NULL;
  for (GList *link = open_gpus; link; link = link->next)
    if (((XpuGpu *)link->data)->adapter.handle == adapter.handle && !xpu_gpu_is_lost(link->data))
      gpu = link->data;
  if (!gpu && (gpu = gpu_new(&adapter, error)))
    open_gpus = g_list_prepend(open_gpus, gpu);
  if (gpu)
    gpu->users++;
  return gpu;
}

void xpu_gpu_close(XpuGpu *gpu)
{
  XPU_LOCKED(&G_LOCK_NAME(open_gpus));
  if (!gpu || --gpu->users)
    return;
  open_gpus = g_list_remove(open_gpus, gpu);
  gpu_free(gpu);
}

/* Each side writes before it reads the other's word, so a guard is either refused or waited for. */
XpuDriverGuard *xpu_driver_guard_begin(XpuGpu *gpu)
{
  XpuDriverGuard *guard = (XpuDriverGuard *)gpu;
  g_atomic_int_inc(&gpu->guards);
  if (xpu_gpu_is_hung(gpu))
    g_clear_pointer(&guard, xpu_driver_guard_end);
  return guard;
}

void xpu_driver_guard_end(XpuDriverGuard *guard)
{
  g_atomic_int_add(&((XpuGpu *)guard)->guards, -1);
}

static void abandon(XpuGpu *gpu, gint64 deadline)
{
  gboolean was_lost = !g_atomic_int_compare_and_exchange(&gpu->lost, FALSE, TRUE);
  g_atomic_int_set(&gpu->hung, TRUE);
  for (; g_atomic_int_get(&gpu->guards); g_usleep(200))
    if (xpu_now() >= deadline)
      return;
  gint64 left = deadline - xpu_now();
  VkFence idle;
  if (!was_lost &&
      vkCreateFence(gpu->device, &(VkFenceCreateInfo){VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, NULL, &idle) ==
          VK_SUCCESS &&
      vkQueueSubmit(gpu->queue, 0, NULL, idle) == VK_SUCCESS &&
      vkWaitForFences(gpu->device, 1, &idle, VK_TRUE, MAX(left, 0)) == VK_SUCCESS)
    vkDestroyFence(gpu->device, idle, NULL);
}

void xpu_gpus_abandon(gint64 deadline)
{
  XPU_LOCKED(&G_LOCK_NAME(open_gpus));
  for (GList *link = open_gpus; link; link = link->next) {
    XpuGpu *gpu = link->data;
    if (gpu->adapter.info.limits.is_cpu || gpu->adapter.unloads_at_exit)
      abandon(gpu, deadline);
  }
}

const XpuGpuInfo *xpu_gpu_info(const XpuGpu *gpu)
{
  return &gpu->adapter.info;
}

const char *xpu_gpu_identity(const XpuGpu *gpu)
{
  return gpu->driver_key;
}

gboolean xpu_gpu_is_lost(const XpuGpu *gpu)
{
  return g_atomic_int_get(&gpu->lost);
}

gboolean xpu_gpu_is_hung(const XpuGpu *gpu)
{
  return g_atomic_int_get(&gpu->hung);
}

/* 0.1 s on a discrete GPU that reaches only 50 GFLOP/s, or on an integrated one of 2 GFLOP/s. A CPU has no
 * watchdog, and its jobs only tell slow work from a hang. */
double xpu_gpu_jobs(const XpuGpu *gpu, double flops, gint64 bytes)
{
  const XpuGpuInfo *info = &gpu->adapter.info;
  return (flops + 10 * (double)bytes) / (info->is_discrete ? 5e9 : info->limits.is_cpu ? 4e9 : 0.2e9);
}
