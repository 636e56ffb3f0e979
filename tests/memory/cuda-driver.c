#define _GNU_SOURCE
#include "cuda-driver.h"

#include <dlfcn.h>
#include <gmodule.h>
#include <vulkan/vulkan.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define OPAQUE_FD VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT

enum { MAX_GPUS = 4, INVALID_DEVICE = 101, ALIGNMENT = 512, GRANULE = 1 << 21 };
enum { TEXTURE_ALIGNMENT = 14, HAS_VIRTUAL_MEMORY = 102, HAS_FDS = 103 };

typedef struct {
  VkDevice device;
  VkDeviceMemory memory;
  void *data;
} Allocation;

static VkPhysicalDevice gpus[MAX_GPUS];
static VkDevice devices[MAX_GPUS];
static guint32 n_gpus;
static GArray *pending; /* Copy */
G_LOCK_DEFINE_STATIC(pending);
static _Thread_local Allocation *newest;

static int succeed(void)
{
  return 0;
}

/* GStreamer insists on a hundred functions, of which most need do nothing here. */
gboolean g_module_symbol(GModule *module, const char *symbol_name, gpointer *symbol)
{
  __typeof__(g_module_symbol) *real = dlsym(RTLD_NEXT, "g_module_symbol");
  if (real(module, symbol_name, symbol))
    return TRUE;
  *symbol = g_str_has_prefix(symbol_name, "cu") ? succeed : NULL;
  return *symbol != NULL;
}

int cuInit(unsigned flags)
{
  static VkInstance instance;
  if (instance)
    return 0;
  VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2};
  n_gpus = MAX_GPUS;
  pending = g_array_new(FALSE, FALSE, sizeof(Copy));
  return vkCreateInstance(&(VkInstanceCreateInfo){VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                                  .pApplicationInfo = &application},
                          NULL, &instance) ||
         vkEnumeratePhysicalDevices(instance, &n_gpus, gpus);
}

int cuDeviceGetCount(int *count)
{
  *count = (int)n_gpus;
  return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
  *device = ordinal;
  return ordinal < (int)n_gpus ? 0 : INVALID_DEVICE;
}

int cuDeviceGetUuid(guint8 *uuid, int device)
{
  VkPhysicalDeviceVulkan11Properties ids = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  vkGetPhysicalDeviceProperties2(
      gpus[device], &(VkPhysicalDeviceProperties2){VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &ids});
  memcpy(uuid, ids.deviceUUID, VK_UUID_SIZE);
  return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
  *value =
      attribute == TEXTURE_ALIGNMENT ? ALIGNMENT : attribute == HAS_VIRTUAL_MEMORY || attribute == HAS_FDS;
  return 0;
}

int cuCtxCreate_v2(void **context, unsigned flags, int device)
{
  VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                   .pQueuePriorities = &(float){1}};
  VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                             .pQueueCreateInfos = &queue, .enabledExtensionCount = 1,
                             .ppEnabledExtensionNames =
                                 &(const char *){VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME}};
  *context = &devices[device];
  return devices[device] ? 0 : vkCreateDevice(gpus[device], &info, NULL, &devices[device]);
}

int cuStreamCreate(void **stream, unsigned flags)
{
  *stream = &pending;
  return 0;
}

int cuMemcpy2DAsync_v2(const Copy *copy, void *stream)
{
  G_LOCK(pending);
  g_array_append_vals(pending, copy, 1);
  G_UNLOCK(pending);
  return 0;
}

static char *row_of(const CopySide *side, gsize y)
{
  return (char *)(side->type == ON_HOST ? side->host : side->device) + y * side->pitch;
}

int cuStreamSynchronize(void *stream)
{
  G_LOCK(pending);
  for (guint i = 0; i < pending->len; i++) {
    const Copy *copy = &g_array_index(pending, Copy, i);
    for (gsize y = 0; y < copy->height; y++)
      memcpy(row_of(&copy->to, y), row_of(&copy->from, y), copy->width);
  }
  g_array_set_size(pending, 0);
  G_UNLOCK(pending);
  return 0;
}

int cuEventCreate(void **event, unsigned flags)
{
  *event = g_new0(void *, 1);
  return 0;
}

int cuEventRecord(void **event, void *stream)
{
  *event = stream;
  return 0;
}

int cuEventSynchronize(void **event)
{
  return *event ? cuStreamSynchronize(*event) : 0;
}

int cuMemFreeHost(void *data)
{
  g_free(data);
  return 0;
}

int cuEventDestroy_v2(void *event) __attribute__((alias("cuMemFreeHost")));
int cuMemFree_v2(void *data) __attribute__((alias("cuMemFreeHost")));

int cuMemAllocHost_v2(void **data, gsize size)
{
  *data = g_malloc0(size);
  return 0;
}

int cuMemAllocPitch_v2(void **data, gsize *pitch, gsize width, gsize height, unsigned element)
{
  *pitch = (width + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  return cuMemAllocHost_v2(data, *pitch * height);
}

int cuMemGetAllocationGranularity(gsize *granule, const void *properties, int flags)
{
  *granule = GRANULE;
  return 0;
}

int cuMemCreate(Allocation **handle, gsize size, const int *properties, guint64 flags)
{
  VkExportMemoryAllocateInfo export = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, NULL, OPAQUE_FD};
  VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &export, size};
  newest = *handle = g_new0(Allocation, 1);
  newest->device = devices[properties[3]];
  return vkAllocateMemory(newest->device, &info, NULL, &newest->memory) ||
         vkMapMemory(newest->device, newest->memory, 0, size, 0, &newest->data);
}

/* GStreamer calls this right after the last, to map that memory there. */
int cuMemAddressReserve(void **address, gsize size, gsize alignment, void *wish, guint64 flags)
{
  *address = newest->data;
  return 0;
}

int cuMemExportToShareableHandle(int *fd, const Allocation *handle, int type, guint64 flags)
{
  VkMemoryGetFdInfoKHR info = {VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, NULL, handle->memory, OPAQUE_FD};
  return ((PFN_vkGetMemoryFdKHR)vkGetDeviceProcAddr(handle->device, "vkGetMemoryFdKHR"))(handle->device,
                                                                                         &info, fd);
}

int cuMemRelease(Allocation *handle)
{
  vkFreeMemory(handle->device, handle->memory, NULL);
  g_free(handle);
  return 0;
}
