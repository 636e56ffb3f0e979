/* Planes of dma-bufs as images, which is the only way to a tiled frame. Each plane is an image of its own, so
 * it makes no difference whether the planes share an fd. Modifiers with auxiliary planes are left out. */
#include "vulkan/private.h"

enum { MAX_MODIFIERS = 128 };

static VkFormat format_of(const XpuGpuImage *image)
{
  static const VkFormat formats[2][9] = {
      {[1] = VK_FORMAT_R8_UNORM, [2] = VK_FORMAT_R8G8_UNORM, [4] = VK_FORMAT_R8G8B8A8_UNORM},
      {[2] = VK_FORMAT_R16_UNORM, [4] = VK_FORMAT_R16G16_UNORM, [8] = VK_FORMAT_R16G16B16A16_UNORM},
  };
  return formats[image->sample_bytes - 1][image->texel_bytes];
}

static VkImageUsageFlags usage_of(const XpuGpuImage *image)
{
  return VK_IMAGE_USAGE_SAMPLED_BIT | (image->written ? VK_IMAGE_USAGE_TRANSFER_DST_BIT : 0);
}

static gboolean can_import(const XpuGpu *gpu, const XpuGpuImage *image, guint64 modifier)
{
  VkPhysicalDeviceImageDrmFormatModifierInfoEXT tiling = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_IMAGE_DRM_FORMAT_MODIFIER_INFO_EXT, NULL, modifier};
  VkPhysicalDeviceExternalImageFormatInfo external = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_IMAGE_FORMAT_INFO, &tiling, XPU_VK_DMA_BUF};
  VkPhysicalDeviceImageFormatInfo2 question = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_IMAGE_FORMAT_INFO_2,
                                               &external,
                                               format_of(image),
                                               VK_IMAGE_TYPE_2D,
                                               VK_IMAGE_TILING_DRM_FORMAT_MODIFIER_EXT,
                                               usage_of(image)};
  VkExternalImageFormatProperties sharing = {VK_STRUCTURE_TYPE_EXTERNAL_IMAGE_FORMAT_PROPERTIES};
  VkImageFormatProperties2 answer = {VK_STRUCTURE_TYPE_IMAGE_FORMAT_PROPERTIES_2, &sharing};
  const VkExtent3D *most = &answer.imageFormatProperties.maxExtent;
  return vkGetPhysicalDeviceImageFormatProperties2(gpu->adapter.handle, &question, &answer) == VK_SUCCESS &&
         sharing.externalMemoryProperties.externalMemoryFeatures &
             VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT &&
         (guint)image->width <= most->width && (guint)image->height <= most->height;
}

GArray *xpu_gpu_image_modifiers(XpuGpu *gpu, const XpuGpuImage *image)
{
  GArray *modifiers = g_array_new(FALSE, FALSE, sizeof(guint64));
  VkDrmFormatModifierPropertiesEXT found[MAX_MODIFIERS];
  VkDrmFormatModifierPropertiesListEXT list = {VK_STRUCTURE_TYPE_DRM_FORMAT_MODIFIER_PROPERTIES_LIST_EXT,
                                               NULL, MAX_MODIFIERS, found};
  VkFormatFeatureFlags needs =
      VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT | (image->written ? VK_FORMAT_FEATURE_TRANSFER_DST_BIT : 0);
  g_autoptr(XpuDriverGuard) guard = xpu_driver_guard_begin(gpu);
  if (!guard || !gpu->adapter.info.imports_images || !format_of(image))
    return modifiers;
  vkGetPhysicalDeviceFormatProperties2(gpu->adapter.handle, format_of(image),
                                       &(VkFormatProperties2){VK_STRUCTURE_TYPE_FORMAT_PROPERTIES_2, &list});
  for (guint32 i = 0; i < list.drmFormatModifierCount; i++)
    if (found[i].drmFormatModifierPlaneCount == 1 &&
        (found[i].drmFormatModifierTilingFeatures & needs) == needs &&
        can_import(gpu, image, found[i].drmFormatModifier))
      g_array_append_val(modifiers, found[i].drmFormatModifier);
  return modifiers;
}

static VkResult create_image(XpuGpu *gpu, const XpuGpuImage *image, const void *tiling, VkImage *handle,
                             VkMemoryRequirements *needs)
{
  g_autoptr(GArray) modifiers = xpu_gpu_image_modifiers(gpu, image);
  gboolean known = FALSE;
  for (guint i = 0; i < modifiers->len; i++)
    known |= g_array_index(modifiers, guint64, i) == image->modifier;
  if (!known)
    return VK_ERROR_FORMAT_NOT_SUPPORTED;
  VkImageCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
      .pNext = &(VkExternalMemoryImageCreateInfo){VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO, tiling,
                                                  XPU_VK_DMA_BUF},
      .imageType = VK_IMAGE_TYPE_2D,
      .format = format_of(image),
      .extent = {image->width, image->height, 1},
      .mipLevels = 1,
      .arrayLayers = 1,
      .samples = VK_SAMPLE_COUNT_1_BIT,
      .tiling = VK_IMAGE_TILING_DRM_FORMAT_MODIFIER_EXT,
      .usage = usage_of(image),
  };
  VkResult result = vkCreateImage(gpu->device, &info, NULL, handle);
  if (result == VK_SUCCESS)
    vkGetImageMemoryRequirements(gpu->device, *handle, needs);
  return result;
}

gint64 xpu_gpu_image_measure(XpuGpu *gpu, XpuGpuImage *image, GError **error)
{
  VkImageDrmFormatModifierListCreateInfoEXT tiling = {
      VK_STRUCTURE_TYPE_IMAGE_DRM_FORMAT_MODIFIER_LIST_CREATE_INFO_EXT, NULL, 1, &image->modifier};
  VkImage handle = VK_NULL_HANDLE;
  VkMemoryRequirements needs = {0};
  VkSubresourceLayout layout;
  g_autoptr(XpuDriverGuard) guard = xpu_driver_guard_begin(gpu);
  VkResult result = guard ? create_image(gpu, image, &tiling, &handle, &needs) : VK_ERROR_DEVICE_LOST;
  if (!xpu_vk_check(gpu, result, "lay out a frame", error))
    return 0;
  vkGetImageSubresourceLayout(gpu->device, handle,
                              &(VkImageSubresource){VK_IMAGE_ASPECT_MEMORY_PLANE_0_BIT_EXT}, &layout);
  vkDestroyImage(gpu->device, handle, NULL);
  image->stride = (gint64)layout.rowPitch;
  return (gint64)needs.size;
}

XpuGpuMemory *xpu_gpu_import_image(XpuGpu *gpu, int fd, const XpuGpuImage *image, GError **error)
{
  XpuGpuMemory *memory = xpu_memory_begin(gpu, XPU_VK_DMA_BUF);
  VkImageDrmFormatModifierExplicitCreateInfoEXT tiling = {
      VK_STRUCTURE_TYPE_IMAGE_DRM_FORMAT_MODIFIER_EXPLICIT_CREATE_INFO_EXT, NULL, image->modifier, 1,
      &(VkSubresourceLayout){.offset = image->offset, .rowPitch = image->stride}};
  VkMemoryRequirements needs;
  memory->layout = *image;
  g_autoptr(XpuDriverGuard) guard = xpu_driver_guard_begin(gpu);
  VkResult result = guard ? create_image(gpu, image, &tiling, &memory->image, &needs) : VK_ERROR_DEVICE_LOST;
  if (result == VK_SUCCESS)
    result = xpu_memory_import_fd(memory, fd, needs);
  if (result == VK_SUCCESS)
    result = vkBindImageMemory(gpu->device, memory->image, memory->memory, 0);
  VkImageViewCreateInfo view = {VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO, .image = memory->image,
                                .viewType = VK_IMAGE_VIEW_TYPE_2D, .format = format_of(image),
                                .subresourceRange = XPU_VK_WHOLE_IMAGE};
  if (result == VK_SUCCESS)
    result = vkCreateImageView(gpu->device, &view, NULL, &memory->view);
  return xpu_memory_end(memory, result, "import a dma-buf as an image", error);
}
