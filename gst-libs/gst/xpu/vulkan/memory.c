/* Buffers: allocating, exporting and importing their memory. */
#include "base/file.h"
#include "base/headroom.h"
#include "base/lock.h"
#include "base/numbers.h"
#include "vulkan/private.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define HOST_MEMORY (VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)
#define CACHED_HOST_MEMORY (HOST_MEMORY | VK_MEMORY_PROPERTY_HOST_CACHED_BIT)
#define HOST_POINTER VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT

static const VkBufferUsageFlags USAGE = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                        VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                        VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT;
static const VkExternalMemoryHandleTypeFlagBits HANDLE_TYPES[] = {
    [XPU_FD_DMA_BUF] = XPU_VK_DMA_BUF, [XPU_FD_OPAQUE] = XPU_VK_OPAQUE_FD};

gboolean xpu_adapter_caches_host_memory(const XpuAdapter *adapter)
{
  for (guint32 i = 0; i < adapter->memory.memoryTypeCount; i++)
    if ((adapter->memory.memoryTypes[i].propertyFlags & CACHED_HOST_MEMORY) == CACHED_HOST_MEMORY)
      return TRUE;
  return FALSE;
}

/* Drivers list the types with the fewest extra properties first. */
static int find_type(const XpuGpu *gpu, guint32 allowed, gboolean on_host)
{
  /* Decoders read their reference frames back, which is very slow from uncached memory. */
  const VkMemoryPropertyFlags wishes[] = {
      on_host ? CACHED_HOST_MEMORY : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
      on_host ? HOST_MEMORY : 0,
  };
  const VkPhysicalDeviceMemoryProperties *memory = &gpu->adapter.memory;
  for (guint wish = 0; wish < G_N_ELEMENTS(wishes); wish++)
    for (guint32 i = 0; i < memory->memoryTypeCount; i++)
      if ((allowed >> i & 1) && (memory->memoryTypes[i].propertyFlags & wishes[wish]) == wishes[wish])
        return (int)i;
  return -1;
}

static VkResult allocate(XpuGpuMemory *memory, const VkMemoryRequirements *needs, gboolean on_host,
                         const void *next)
{
  int type = find_type(memory->gpu, needs->memoryTypeBits, on_host);
  VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, next, needs->size, type};
  memory->size = (gint64)needs->size;
  return type < 0 ? VK_ERROR_INVALID_EXTERNAL_HANDLE
                  : vkAllocateMemory(memory->gpu->device, &info, NULL, &memory->memory);
}

static VkResult create_buffer(XpuGpuMemory *memory, gint64 size, VkMemoryRequirements *needs)
{
  VkExternalMemoryBufferCreateInfo external = {VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, NULL,
                                               memory->handle_type};
  VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, memory->handle_type ? &external : NULL,
                             .size = size, .usage = USAGE};
  const XpuAdapter *adapter = &memory->gpu->adapter;
  const guint32 families[] = {adapter->queue_family, adapter->upload_family};
  if (adapter->info.uploads_apart && !xpu_memory_has_fd(memory)) {
    info.sharingMode = VK_SHARING_MODE_CONCURRENT;
    info.queueFamilyIndexCount = G_N_ELEMENTS(families);
    info.pQueueFamilyIndices = families;
  }
  if (size > adapter->max_allocation)
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  VkResult result = vkCreateBuffer(memory->gpu->device, &info, NULL, &memory->buffer);
  if (result == VK_SUCCESS)
    vkGetBufferMemoryRequirements(memory->gpu->device, memory->buffer, needs);
  return result;
}

XpuGpuMemory *xpu_memory_begin(XpuGpu *gpu, VkExternalMemoryHandleTypeFlagBits handle_type)
{
  return g_memdup2(&(XpuGpuMemory){.gpu = gpu, .handle_type = handle_type}, sizeof(XpuGpuMemory));
}

XpuGpuMemory *xpu_memory_end(XpuGpuMemory *memory, VkResult result, const char *doing, GError **error)
{
  if (result == VK_SUCCESS && memory->buffer)
    result = vkBindBufferMemory(memory->gpu->device, memory->buffer, memory->memory, 0);
  if (!xpu_vk_check(memory->gpu, result, doing, error))
    g_clear_pointer(&memory, xpu_gpu_memory_free);
  return memory;
}

static XpuGpuMemory *make_memory(XpuGpu *gpu, gint64 size, gboolean on_host, XpuFdKind kind, GError **error)
{
  XpuGpuMemory *memory = xpu_memory_begin(gpu, HANDLE_TYPES[kind]);
  VkExportMemoryAllocateInfo export = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, NULL,
                                       HANDLE_TYPES[kind]};
  VkMemoryRequirements needs;
  g_autoptr(XpuDriverGuard) guard = xpu_driver_guard_begin(gpu);
  VkResult result = guard ? create_buffer(memory, size, &needs) : VK_ERROR_DEVICE_LOST;
  /* lavapipe reports success when it could not map the memory. */
  if (result == VK_SUCCESS && gpu->adapter.info.limits.is_cpu && !xpu_headroom_check(size))
    result = VK_ERROR_OUT_OF_HOST_MEMORY;
  if (result == VK_SUCCESS)
    result = allocate(memory, &needs, on_host, kind == XPU_FD_NONE ? NULL : &export);
  if (result == VK_SUCCESS && on_host)
    result = vkMapMemory(gpu->device, memory->memory, 0, VK_WHOLE_SIZE, 0, &memory->data);
  if (result == VK_SUCCESS && on_host && gpu->adapter.unloads_at_exit)
    xpu_mappings_add(memory);
  g_autofree char *doing = g_strdup_printf("allocate %" G_GINT64_FORMAT " bytes", size);
  return xpu_memory_end(memory, result, doing, error);
}

/* Other elements' threads use frames until the process ends, so the driver must not take their pages away. */
static XpuGpuMemory *make_lasting_memory(XpuGpu *gpu, gint64 size)
{
  gint64 alignment = gpu->adapter.info.host_import_alignment, page = sysconf(_SC_PAGESIZE);
  if (!alignment || page % alignment)
    return NULL;
  size = xpu_round_up(size, page);
  void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED)
    return NULL;
  madvise(data, size, MADV_HUGEPAGE);
  /* After a fork, a write would go to a copy of the page that the device has. */
  XpuGpuMemory *memory =
      madvise(data, size, MADV_DONTFORK) == 0 ? xpu_gpu_import_host(gpu, data, size, NULL) : NULL;
  if (memory)
    memory->owns_data = TRUE;
  else
    munmap(data, size);
  return memory;
}

XpuGpuMemory *xpu_gpu_memory_new(XpuGpu *gpu, gint64 size, XpuPlace place, GError **error)
{
  XpuGpuMemory *lasting =
      place == XPU_PLACE_HOST && gpu->adapter.unloads_at_exit ? make_lasting_memory(gpu, size) : NULL;
  if (lasting)
    return lasting;
  if (place == XPU_PLACE_MAPPED_DMA_BUF)
    return make_memory(gpu, size, TRUE, XPU_FD_DMA_BUF, error);
  return make_memory(gpu, size, place == XPU_PLACE_HOST,
                     place == XPU_PLACE_EXPORTED ? xpu_gpu_export_kind(gpu) : XPU_FD_NONE, error);
}

void xpu_gpu_memory_free(XpuGpuMemory *memory)
{
  g_autoptr(XpuDriverGuard) guard = memory ? xpu_driver_guard_begin(memory->gpu) : NULL;
  if (guard) {
    vkDestroyImageView(memory->gpu->device, memory->view, NULL);
    vkDestroyImage(memory->gpu->device, memory->image, NULL);
    vkDestroyBuffer(memory->gpu->device, memory->buffer, NULL);
    vkFreeMemory(memory->gpu->device, memory->memory, NULL);
    if (memory->owns_data)
      munmap(memory->data, memory->size);
  }
  xpu_mappings_remove(memory);
  g_free(memory);
}

void *xpu_gpu_memory_data(const XpuGpuMemory *memory)
{
  return memory->data;
}

gint64 xpu_gpu_memory_size(const XpuGpuMemory *memory)
{
  return memory->size;
}

int xpu_gpu_memory_export(const XpuGpuMemory *memory, GError **error)
{
  XpuGpu *gpu = memory->gpu;
  VkMemoryGetFdInfoKHR info = {VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, NULL, memory->memory,
                               memory->handle_type};
  int fd = -1;
  g_autoptr(XpuDriverGuard) guard = xpu_driver_guard_begin(gpu);
  VkResult result =
      guard ? XPU_VK_DEVICE_FUNCTION(gpu, vkGetMemoryFdKHR)(gpu->device, &info, &fd) : VK_ERROR_DEVICE_LOST;
  result = result == VK_SUCCESS && fd < 0 ? VK_ERROR_INVALID_EXTERNAL_HANDLE : result;
  return xpu_vk_check(gpu, result, "export memory", error) ? fd : -1;
}

static gboolean can_export(XpuGpu *gpu, XpuFdKind kind)
{
  VkPhysicalDeviceExternalBufferInfo info = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_BUFFER_INFO,
                                             .usage = USAGE, .handleType = HANDLE_TYPES[kind]};
  VkExternalBufferProperties answer = {VK_STRUCTURE_TYPE_EXTERNAL_BUFFER_PROPERTIES};
  g_autoptr(XpuDriverGuard) guard = xpu_driver_guard_begin(gpu);
  if (guard)
    vkGetPhysicalDeviceExternalBufferProperties(gpu->adapter.handle, &info, &answer);
  VkExternalMemoryFeatureFlags features = answer.externalMemoryProperties.externalMemoryFeatures;
  if (!(features & VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT) ||
      features & VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT)
    return FALSE;
  XpuGpuMemory *memory = make_memory(gpu, 4096, FALSE, kind, NULL);
  int fd = memory ? xpu_gpu_memory_export(memory, NULL) : -1;
  xpu_gpu_memory_free(memory);
  return fd >= 0 && close(fd) == 0;
}

XpuFdKind xpu_gpu_export_kind(XpuGpu *gpu)
{
  XPU_LOCKED(&gpu->export_lock);
  if (!gpu->knows_export_kind && gpu->adapter.info.imports_opaque_fds)
    gpu->export_kind = gpu->adapter.info.imports_dma_bufs && can_export(gpu, XPU_FD_DMA_BUF) ? XPU_FD_DMA_BUF
                       : can_export(gpu, XPU_FD_OPAQUE)                                      ? XPU_FD_OPAQUE
                                                                                             : XPU_FD_NONE;
  gpu->knows_export_kind = TRUE;
  return gpu->export_kind;
}

static VkResult import_fd(XpuGpuMemory *memory, int fd, const VkMemoryRequirements *needs, const void *next)
{
  /* A successful import consumes the fd. */
  VkImportMemoryFdInfoKHR import = {VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR, next, memory->handle_type,
                                    fcntl(fd, F_DUPFD_CLOEXEC, 0)};
  if (import.fd < 0)
    return VK_ERROR_TOO_MANY_OBJECTS;
  VkResult result = allocate(memory, needs, FALSE, &import);
  if (result != VK_SUCCESS && xpu_same_file(fd, import.fd)) /* Some drivers close it when they fail, too. */
    close(import.fd);
  return result;
}

VkResult xpu_memory_import_dma_buf(XpuGpuMemory *memory, int fd, VkMemoryRequirements needs)
{
  XpuGpu *gpu = memory->gpu;
  VkMemoryFdPropertiesKHR allowed = {VK_STRUCTURE_TYPE_MEMORY_FD_PROPERTIES_KHR};
  gint64 size = lseek(fd, 0, SEEK_END);
  VkResult result =
      XPU_VK_DEVICE_FUNCTION(gpu, vkGetMemoryFdPropertiesKHR)(gpu->device, XPU_VK_DMA_BUF, fd, &allowed);
  if (result != VK_SUCCESS || size < (gint64)needs.size)
    return VK_ERROR_INVALID_EXTERNAL_HANDLE;
  VkMemoryDedicatedAllocateInfo dedicated = {VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO, NULL,
                                             memory->image, memory->buffer};
  needs.memoryTypeBits &= allowed.memoryTypeBits;
  return import_fd(memory, fd, &needs, &dedicated);
}

/* The driver cannot be asked about such an fd. The size and the type of memory must be the exporter's. */
XpuGpuMemory *xpu_gpu_import_opaque(XpuGpu *gpu, int fd, gint64 size, GError **error)
{
  XpuGpuMemory *memory = xpu_memory_begin(gpu, XPU_VK_OPAQUE_FD);
  VkMemoryRequirements needs;
  g_autoptr(XpuDriverGuard) guard = xpu_driver_guard_begin(gpu);
  VkResult result = guard ? create_buffer(memory, size, &needs) : VK_ERROR_DEVICE_LOST;
  if (result == VK_SUCCESS)
    result =
        (gint64)needs.size == size ? import_fd(memory, fd, &needs, NULL) : VK_ERROR_INVALID_EXTERNAL_HANDLE;
  return xpu_memory_end(memory, result, "import memory by its fd", error);
}

XpuGpuMemory *xpu_gpu_import_dma_buf(XpuGpu *gpu, int fd, GError **error)
{
  XpuGpuMemory *memory = xpu_memory_begin(gpu, XPU_VK_DMA_BUF);
  VkMemoryRequirements needs;
  gint64 size = lseek(fd, 0, SEEK_END);
  g_autoptr(XpuDriverGuard) guard = xpu_driver_guard_begin(gpu);
  VkResult result = !guard     ? VK_ERROR_DEVICE_LOST
                    : size > 0 ? create_buffer(memory, size, &needs)
                               : VK_ERROR_INVALID_EXTERNAL_HANDLE;
  if (result == VK_SUCCESS)
    result = xpu_memory_import_dma_buf(memory, fd, needs);
  return xpu_memory_end(memory, result, "import a dma-buf", error);
}

XpuGpuMemory *xpu_gpu_import_host(XpuGpu *gpu, void *data, gint64 size, GError **error)
{
  XpuGpuMemory *memory = xpu_memory_begin(gpu, HOST_POINTER);
  VkMemoryHostPointerPropertiesEXT allowed = {VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
  VkImportMemoryHostPointerInfoEXT import = {VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT, NULL,
                                             HOST_POINTER, data};
  VkMemoryRequirements needs;
  g_autoptr(XpuDriverGuard) guard = xpu_driver_guard_begin(gpu);
  VkResult result = guard ? XPU_VK_DEVICE_FUNCTION(gpu, vkGetMemoryHostPointerPropertiesEXT)(
                                gpu->device, HOST_POINTER, data, &allowed)
                          : VK_ERROR_DEVICE_LOST;
  if (result == VK_SUCCESS)
    result = create_buffer(memory, size, &needs);
  if (result == VK_SUCCESS) {
    needs.memoryTypeBits &= allowed.memoryTypeBits;
    result = (gint64)needs.size == size ? allocate(memory, &needs, TRUE, &import)
                                        : VK_ERROR_INVALID_EXTERNAL_HANDLE;
  }
  memory->data = data;
  return xpu_memory_end(memory, result, "import shared memory", error);
}
