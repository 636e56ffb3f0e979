#include "base/headroom.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/maxima.h"
#include "vulkan/private.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_DEVICE)

#define INSTALL_A_DRIVER                                                                                     \
  "Install your GPU's Vulkan driver, or Mesa's (mesa-vulkan-drivers), which also runs on the CPU."

gboolean xpu_vk_check(XpuGpu *gpu, VkResult result, const char *doing, GError **error)
{
  static const struct {
    VkResult result;
    const char *cause;
  } causes[] = {
      {VK_ERROR_OUT_OF_HOST_MEMORY, "the host is out of memory"},
      {VK_ERROR_OUT_OF_DEVICE_MEMORY, "the device is out of memory"},
      {VK_ERROR_DEVICE_LOST, "the device was lost or reset"},
      {VK_ERROR_TOO_MANY_OBJECTS, "there are too many allocations or open files"},
      {VK_ERROR_INVALID_EXTERNAL_HANDLE, "the driver refuses that memory"},
      {VK_ERROR_FORMAT_NOT_SUPPORTED, "the driver lacks that format, size or modifier"},
      {VK_ERROR_INVALID_DRM_FORMAT_MODIFIER_PLANE_LAYOUT_EXT, "the driver refuses its offset or stride"},
      {VK_ERROR_INITIALIZATION_FAILED, "no driver could start. " INSTALL_A_DRIVER},
      {VK_ERROR_INCOMPATIBLE_DRIVER, "there is no driver. " INSTALL_A_DRIVER},
  };
  const char *subject = gpu ? gpu->adapter.info.name : "Vulkan";
  if (result >= VK_SUCCESS)
    return TRUE;
  if (gpu && result == VK_ERROR_DEVICE_LOST)
    g_atomic_int_set(&gpu->lost, TRUE);
  for (guint i = 0; i < G_N_ELEMENTS(causes); i++)
    if (causes[i].result == result)
      return xpu_fail(error, XPU_ERROR_DEVICE, "%s failed to %s: %s", subject, doing, causes[i].cause);
  return xpu_fail(error, XPU_ERROR_DEVICE, "%s failed to %s: Vulkan error %d", subject, doing, result);
}

gboolean xpu_vk_has_extension(const VkExtensionProperties *extensions, guint32 count, const char *name)
{
  for (guint32 i = 0; i < count; i++)
    if (g_str_equal(extensions[i].extensionName, name))
      return TRUE;
  return FALSE;
}

/* Only a validation layer sends these. As criticals, they can be made fatal with G_DEBUG. */
static VkBool32 VKAPI_CALL report_misuse(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                         VkDebugUtilsMessageTypeFlagsEXT type,
                                         const VkDebugUtilsMessengerCallbackDataEXT *message, void *data)
{
  g_critical("Vulkan validation: %s: %s", message->pMessageIdName, message->pMessage);
  return VK_FALSE;
}

static gboolean has_debug_utils(void)
{
  guint32 count = 0;
  vkEnumerateInstanceExtensionProperties(NULL, &count, NULL);
  g_autofree VkExtensionProperties *extensions = g_new0(VkExtensionProperties, count + 1);
  vkEnumerateInstanceExtensionProperties(NULL, &count, extensions);
  return xpu_vk_has_extension(extensions, count, VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
}

static VkInstance create_instance(GError **error)
{
  VkInstanceCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
      .pApplicationInfo = &(VkApplicationInfo){.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                               .pEngineName = "gst-xpu",
                                               .apiVersion = VK_API_VERSION_1_3},
      .enabledExtensionCount = has_debug_utils(),
      .ppEnabledExtensionNames = (const char *[]){VK_EXT_DEBUG_UTILS_EXTENSION_NAME},
  };
  VkDebugUtilsMessengerCreateInfoEXT messenger = {
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity =
          VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      .pfnUserCallback = report_misuse,
  };
  VkInstance instance;
  VkDebugUtilsMessengerEXT unused;
  if (!xpu_vk_check(NULL, vkCreateInstance(&info, NULL, &instance), "start", error))
    return VK_NULL_HANDLE;
  if (info.enabledExtensionCount)
    XPU_VK_FUNCTION(instance, vkCreateDebugUtilsMessengerEXT)(instance, &messenger, NULL, &unused);
  return instance;
}

/* One instance lasts as long as the process. NVIDIA's driver stops working once it has been loaded and
 * unloaded a few dozen times, as restarting a pipeline would do. */
static VkInstance get_instance(GError **error)
{
  static GMutex lock;
  static VkInstance instance;
  XPU_LOCKED(&lock);
  if (!instance)
    instance = create_instance(error);
  return instance;
}

static GArray *list_adapters(GError **error)
{
  VkInstance instance = get_instance(error);
  if (!instance)
    return NULL;
  static gboolean has_started; /* A driver starts its threads and its compiler here, and may not check. */
  if (!g_atomic_int_get(&has_started) && !xpu_headroom_check(384 * XPU_MIB)) {
    xpu_fail(error, XPU_ERROR_DEVICE, "starting the Vulkan driver " XPU_NEEDS_MEMORY);
    return NULL;
  }
  g_atomic_int_set(&has_started, TRUE);
  VkPhysicalDevice handles[64];
  guint32 count = G_N_ELEMENTS(handles);
  if (!xpu_vk_check(NULL, vkEnumeratePhysicalDevices(instance, &count, handles), "list devices", error))
    return NULL;
  if (!count) {
    xpu_fail(error, XPU_ERROR_DEVICE, "Vulkan has no device. " INSTALL_A_DRIVER);
    return NULL;
  }
  GArray *adapters = g_array_new(FALSE, FALSE, sizeof(XpuAdapter));
  for (guint32 i = 0; i < count; i++) {
    XpuAdapter adapter = {.handle = handles[i]};
    g_snprintf(adapter.info.name, sizeof adapter.info.name, "gpu%u", i);
    xpu_adapter_probe(&adapter, instance);
    adapter.info.caches_host_memory = xpu_adapter_caches_host_memory(&adapter);
    GST_DEBUG("%s is %s (%s): %s", adapter.info.name, adapter.info.description, adapter.info.kind,
              adapter.info.problem ? adapter.info.problem : "it can be used");
    g_array_append_val(adapters, adapter);
  }
  return adapters;
}

GArray *xpu_adapters_list(GError **error)
{
  if (!xpu_exit_hold(error))
    return NULL;
  GArray *adapters = list_adapters(error);
  xpu_exit_release();
  return adapters;
}

GArray *xpu_gpu_list(GError **error)
{
  g_autoptr(GArray) adapters = xpu_adapters_list(error);
  GArray *list = adapters ? g_array_new(FALSE, FALSE, sizeof(XpuGpuInfo)) : NULL;
  for (guint i = 0; adapters && i < adapters->len; i++)
    g_array_append_val(list, g_array_index(adapters, XpuAdapter, i).info);
  return list;
}
