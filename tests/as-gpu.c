/* Preloaded, this makes lavapipe pass for a discrete GPU. Models then get a GPU's precision, fusion, tiles
 * and batch sizes, and frames are brought across the bus as they would be there. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <vulkan/vulkan.h>

VKAPI_ATTR void VKAPI_CALL vkGetPhysicalDeviceProperties(VkPhysicalDevice physicalDevice,
                                                         VkPhysicalDeviceProperties *pProperties)
{
  VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  vkGetPhysicalDeviceProperties2(physicalDevice, &all);
  *pProperties = all.properties;
  pProperties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

#define REAL(name) ((PFN_##name)dlsym(RTLD_NEXT, #name))

/* Its dot products of bytes are said to be fast, so that quantised models get the integer kernels. */
VKAPI_ATTR void VKAPI_CALL vkGetPhysicalDeviceProperties2(VkPhysicalDevice physicalDevice,
                                                          VkPhysicalDeviceProperties2 *pProperties)
{
  REAL(vkGetPhysicalDeviceProperties2)(physicalDevice, pProperties);
  for (VkBaseOutStructure *next = pProperties->pNext; next; next = next->pNext)
    if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES)
      ((VkPhysicalDeviceVulkan13Properties *)next)->integerDotProduct4x8BitPackedSignedAccelerated = VK_TRUE;
}

/* It also gets a copy engine, whose family and queue are lavapipe's only ones again. The validation layer
 * sees those. */
enum { COPY_FAMILY = 1 };

VKAPI_ATTR void VKAPI_CALL
vkGetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice physicalDevice, uint32_t *pQueueFamilyPropertyCount,
                                         VkQueueFamilyProperties *pQueueFamilyProperties)
{
  uint32_t room = *pQueueFamilyPropertyCount;
  REAL(vkGetPhysicalDeviceQueueFamilyProperties)(physicalDevice, pQueueFamilyPropertyCount,
                                                 pQueueFamilyProperties);
  if (pQueueFamilyProperties && room > COPY_FAMILY)
    pQueueFamilyProperties[(*pQueueFamilyPropertyCount)++] =
        (VkQueueFamilyProperties){VK_QUEUE_TRANSFER_BIT, 1};
}

VKAPI_ATTR VkResult VKAPI_CALL vkCreateDevice(VkPhysicalDevice physicalDevice,
                                              const VkDeviceCreateInfo *pCreateInfo,
                                              const VkAllocationCallbacks *pAllocator, VkDevice *pDevice)
{
  VkDeviceCreateInfo info = *pCreateInfo;
  info.queueCreateInfoCount = 1;
  return REAL(vkCreateDevice)(physicalDevice, &info, pAllocator, pDevice);
}

VKAPI_ATTR void VKAPI_CALL vkGetDeviceQueue(VkDevice device, uint32_t queueFamilyIndex, uint32_t queueIndex,
                                            VkQueue *pQueue)
{
  REAL(vkGetDeviceQueue)(device, 0, queueIndex, pQueue);
}

VKAPI_ATTR VkResult VKAPI_CALL vkCreateCommandPool(VkDevice device,
                                                   const VkCommandPoolCreateInfo *pCreateInfo,
                                                   const VkAllocationCallbacks *pAllocator,
                                                   VkCommandPool *pCommandPool)
{
  VkCommandPoolCreateInfo info = *pCreateInfo;
  info.queueFamilyIndex = 0;
  return REAL(vkCreateCommandPool)(device, &info, pAllocator, pCommandPool);
}

VKAPI_ATTR VkResult VKAPI_CALL vkCreateBuffer(VkDevice device, const VkBufferCreateInfo *pCreateInfo,
                                              const VkAllocationCallbacks *pAllocator, VkBuffer *pBuffer)
{
  VkBufferCreateInfo info = *pCreateInfo;
  info.sharingMode = VK_SHARING_MODE_EXCLUSIVE;
  return REAL(vkCreateBuffer)(device, &info, pAllocator, pBuffer);
}
