/* Images of GStreamer's Vulkan elements. They cannot be exported, so that device copies each into a buffer
 * that can. */
#include "frames/gst-vulkan.h"
#include "frames/memory-type.h"

#define FEATURE "memory:VulkanImage"
/* Those whose images hold the samples as GStreamer's layout does. */
#define FORMATS "{ NV12, P010_10LE, RGBA, BGRA, RGBx, BGRx, GRAY8 }"

static gboolean owns(GstMemory *memory, gboolean is_named)
{
  return gst_memory_is_type(memory, "VulkanImage");
}

const XpuMemoryType XPU_MEMORY_VULKAN_IMAGE = {
    .path = "vulkan-image",
    .feature = FEATURE,
    .caps = "video/x-raw(" FEATURE "), format=(string)" FORMATS ", " XPU_CAPS_SIZES,
    .owns = owns,
    .unreachable = "the Vulkan image is on a device that cannot export memory to this one",
    .advice =
        "Let the Vulkan elements upstream take the device that this element offers them. They do not when "
        "the application or an element downstream has one.",
    .is_on_device = TRUE,
    .copy = xpu_gst_vulkan_copy,
    .meet_neighbours = xpu_gst_vulkan_find_queue,
};
