/* Preloaded, this makes lavapipe pass for a discrete GPU. Models then get a GPU's precision, fusion, tiles
 * and batch sizes, and frames are brought across the bus as they would be there. */
#include <vulkan/vulkan.h>

VKAPI_ATTR void VKAPI_CALL vkGetPhysicalDeviceProperties(VkPhysicalDevice physicalDevice,
                                                         VkPhysicalDeviceProperties *pProperties)
{
  VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  vkGetPhysicalDeviceProperties2(physicalDevice, &all);
  *pProperties = all.properties;
  pProperties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}
