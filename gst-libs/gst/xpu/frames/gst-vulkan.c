#include "frames/gst-vulkan.h"

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"
#include "frames/imports.h"
#include "frames/peers.h"

#include <gst/vulkan/vulkan.h>
#include <unistd.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MEMORY)

#define OPAQUE_FD VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT
/* clang-format off */
#define FUNCTIONS(F) \
  F(device_new_with_index) \
  F(device_enable_extension) \
  F(device_is_extension_enabled) \
  F(device_open) \
  F(device_select_queue) \
  F(queue_create_command_pool) \
  F(operation_new) \
  F(operation_begin) \
  F(operation_end) \
  F(operation_wait) \
  F(operation_reset) \
  F(operation_use_sync2) \
  F(operation_add_dependency_frame) \
  F(operation_add_frame_barrier) \
  F(operation_retrieve_image_barriers) \
  F(operation_pipeline_barrier2)
/* clang-format on */
#define DECLARE(name) __typeof__(gst_vulkan_##name) *(name);
#define DESCRIBE(name) {"gst_vulkan_" #name, &gstvk.name},

/* A multiple of any driver's alignment, so that both devices agree on the size of the memory. */
enum { GRANULE = 65536 };
static const VkQueueFlagBits COPYING_QUEUES = VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT;

static struct {
  FUNCTIONS(DECLARE)
} gstvk;

/* What all the elements have in common that copy on one of GStreamer's devices. */
typedef struct {
  GMutex lock;
  GWeakRef queue;
} Shared;

/* A buffer of GStreamer's device, which the images are copied into. */
typedef struct {
  GstVulkanDevice *device;
  GstVulkanOperation *operation;
  VkBuffer buffer;
  VkDeviceMemory memory;
  gboolean is_exported; /* or else mapped */
} Target;

static gpointer load_once(gpointer unused)
{
  GError *error = NULL;
  xpu_peers_load("libgstvulkan-1.0.so.0", (XpuSymbol[]){FUNCTIONS(DESCRIBE){0}}, &error);
  return error;
}

static gboolean is_same_gpu(VkPhysicalDevice theirs, const XpuGpuInfo *gpu)
{
  VkPhysicalDeviceIDProperties ids = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
  vkGetPhysicalDeviceProperties2(
      theirs, &(VkPhysicalDeviceProperties2){VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &ids});
  return memcmp(ids.deviceUUID, gpu->uuid, sizeof gpu->uuid) == 0;
}

gboolean xpu_gst_vulkan_is_on(GstObject *device, const XpuGpuInfo *gpu)
{
  return is_same_gpu(((GstVulkanDevice *)device)->physical_device->device, gpu);
}

static gboolean load(GError **error)
{
  static GOnce once = G_ONCE_INIT;
  const GError *failure = g_once(&once, load_once, NULL);
  return !failure || xpu_fail(error, failure->code, "%s", failure->message);
}

/* Whoever asks for a device has an instance already. */
GstObject *xpu_gst_vulkan_new_device(GstElement *element, const XpuGpuInfo *gpu)
{
  g_autoptr(GstObject) found = xpu_peers_find_object(element, "sink", GST_VULKAN_INSTANCE_CONTEXT_TYPE_STR,
                                                     GST_VULKAN_INSTANCE_CONTEXT_TYPE_STR);
  GstVulkanInstance *instance = (GstVulkanInstance *)found;
  if (!instance || !gpu->imports_opaque_fds || !load(NULL))
    return NULL;
  guint index = 0;
  while (index < instance->n_physical_devices && !is_same_gpu(instance->physical_devices[index], gpu))
    index++;
  GstVulkanDevice *device =
      index < instance->n_physical_devices ? gstvk.device_new_with_index(instance, index) : NULL;
  g_autoptr(GError) error = NULL;
  if (device && !(gstvk.device_enable_extension(device, VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME) &&
                  gstvk.device_open(device, &error)))
    gst_clear_object(&device);
  GST_INFO_OBJECT(element, "a Vulkan device on %s for upstream: %s", gpu->name,
                  device  ? "made"
                  : error ? error->message
                          : "GStreamer has no such GPU");
  return (GstObject *)device;
}

static void shared_free(gpointer data)
{
  Shared *shared = data;
  g_weak_ref_clear(&shared->queue);
  g_mutex_clear(&shared->lock);
  g_free(shared);
}

/* It lasts as long as the @device. */
static Shared *shared_on(GstVulkanDevice *device)
{
  static const char KEY[] = "gst-xpu-shared";
  static GMutex lock;
  XPU_LOCKED(&lock);
  Shared *shared = g_object_get_data(G_OBJECT(device), KEY);
  if (!shared) {
    shared = g_new0(Shared, 1);
    g_mutex_init(&shared->lock);
    g_object_set_data_full(G_OBJECT(device), KEY, shared, shared_free);
  }
  return shared;
}

/* GStreamer locks its object for a queue, and makes a new one for whoever asks the device. So all who submit
 * must share one. This gives the one that is in use on @device, or else makes that @wish, or else any. */
static GstObject *share_queue(GstVulkanDevice *device, GstObject *wish)
{
  Shared *shared = shared_on(device);
  XPU_LOCKED(&shared->lock);
  GstObject *queue = g_weak_ref_get(&shared->queue);
  if (!queue)
    queue = wish ? gst_object_ref(wish) : (GstObject *)gstvk.device_select_queue(device, COPYING_QUEUES);
  g_weak_ref_set(&shared->queue, queue);
  return queue;
}

void xpu_gst_vulkan_find_queue(GstElement *element)
{
  for (const char *const *pad = (const char *[]){"sink", "src", NULL}; *pad; pad++) {
    g_autoptr(GstObject) found = xpu_peers_find_object(element, *pad, GST_VULKAN_QUEUE_CONTEXT_TYPE_STR,
                                                       GST_VULKAN_QUEUE_CONTEXT_TYPE_STR);
    const GstVulkanQueue *queue = (GstVulkanQueue *)found;
    if (queue &&
        queue->device->physical_device->queue_family_props[queue->family].queueFlags & COPYING_QUEUES)
      gst_object_unref(share_queue(queue->device, found));
  }
}

static void target_free(gpointer data)
{
  Target *target = data;
  gst_clear_object(&target->operation);
  vkDestroyBuffer(target->device->device, target->buffer, NULL);
  vkFreeMemory(target->device->device, target->memory, NULL);
  gst_object_unref(target->device);
  g_free(target);
}

/* The first that suits, as our own device chooses when it imports the memory. */
static guint32 find_memory_type(const Target *target, guint32 allowed, VkMemoryPropertyFlags wanted)
{
  const VkPhysicalDeviceMemoryProperties *memory = &target->device->physical_device->memory_properties;
  guint32 type = 0;
  while (type < memory->memoryTypeCount &&
         !(allowed >> type & 1 && (memory->memoryTypes[type].propertyFlags & wanted) == wanted))
    type++;
  return type < memory->memoryTypeCount ? type : G_MAXUINT32;
}

static gboolean allocate(Target *target, gsize size)
{
  const VkMemoryPropertyFlags host =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  VkDevice device = target->device->device;
  VkExternalMemoryBufferCreateInfo external = {VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, NULL,
                                               OPAQUE_FD};
  VkExportMemoryAllocateInfo export = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, NULL, OPAQUE_FD};
  VkBufferCreateInfo buffer = {
      VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, target->is_exported ? &external : NULL, .size = size,
      .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
  VkMemoryRequirements needs;
  if (vkCreateBuffer(device, &buffer, NULL, &target->buffer) != VK_SUCCESS)
    return FALSE;
  vkGetBufferMemoryRequirements(device, target->buffer, &needs);
  guint32 type = find_memory_type(target, needs.memoryTypeBits,
                                  target->is_exported ? VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
                                                      : host | VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
  type = type == G_MAXUINT32 ? find_memory_type(target, needs.memoryTypeBits, host) : type;
  VkMemoryAllocateInfo memory = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, target->is_exported ? &export : NULL,
                                 needs.size, type};
  return type != G_MAXUINT32 && vkAllocateMemory(device, &memory, NULL, &target->memory) == VK_SUCCESS &&
         vkBindBufferMemory(device, target->buffer, target->memory, 0) == VK_SUCCESS;
}

static gboolean make_operation(Target *target, GError **error)
{
  g_autoptr(GstObject) queue = share_queue(target->device, NULL);
  g_autoptr(GstObject) pool =
      queue ? (GstObject *)gstvk.queue_create_command_pool((GstVulkanQueue *)queue, NULL) : NULL;
  target->operation = pool ? gstvk.operation_new((GstVulkanCommandPool *)pool) : NULL;
  return target->operation ||
         xpu_fail(error, XPU_ERROR_DEVICE, "GStreamer's Vulkan device has no queue for a copy");
}

static XpuBuffer *import(XpuDevice *device, const Target *target, gsize size, GError **error)
{
  VkMemoryGetFdInfoKHR info = {VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, NULL, target->memory, OPAQUE_FD};
  PFN_vkGetMemoryFdKHR get_fd =
      (PFN_vkGetMemoryFdKHR)vkGetDeviceProcAddr(target->device->device, "vkGetMemoryFdKHR");
  int fd = -1;
  if (get_fd(target->device->device, &info, &fd) != VK_SUCCESS) {
    xpu_fail(error, XPU_ERROR_DEVICE, "GStreamer's Vulkan device cannot export memory");
    return NULL;
  }
  XpuGpuMemory *memory = xpu_gpu_import_opaque(device->gpu, fd, (gint64)size, error);
  close(fd);
  return xpu_buffer_adopt(device, memory, TRUE);
}

static GQuark target_quark(void)
{
  return g_quark_from_static_string("gst-xpu-target");
}

static GstBuffer *new_copy(XpuDevice *device, GstVulkanDevice *theirs, gsize size, GError **error)
{
  Target *target = g_new0(Target, 1);
  g_autoptr(GstBuffer) copy = gst_buffer_new();
  gst_mini_object_set_qdata(GST_MINI_OBJECT(copy), target_quark(), target, target_free);
  target->device = gst_object_ref(theirs);
  target->is_exported = xpu_device_info(device)->imports_opaque_fds &&
                        xpu_gst_vulkan_is_on(GST_OBJECT(theirs), xpu_device_info(device)) &&
                        gstvk.device_is_extension_enabled(theirs, VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME);
  void *data = target; /* Exported memory is never mapped, but must have an address. */
  if (!allocate(target, size) || (!target->is_exported && vkMapMemory(theirs->device, target->memory, 0, size,
                                                                      0, &data) != VK_SUCCESS)) {
    xpu_fail(error, XPU_ERROR_DEVICE, "GStreamer's Vulkan device has no room for a copy of a frame");
    return NULL;
  }
  g_autoptr(XpuBuffer) imported = target->is_exported ? import(device, target, size, error) : NULL;
  if ((target->is_exported && !imported) || !make_operation(target, error))
    return NULL;
  GstMemory *memory =
      gst_memory_new_wrapped(imported ? GST_MEMORY_FLAG_NOT_MAPPABLE : 0, data, size, 0, size, NULL, NULL);
  if (imported)
    xpu_imports_remember(memory, imported);
  gst_buffer_append_memory(copy, memory);
  return g_steal_pointer(&copy);
}

static GstVulkanImageMemory *image_of(GstBuffer *frame, guint plane)
{
  return (GstVulkanImageMemory *)gst_buffer_peek_memory(frame, gst_buffer_n_memory(frame) > 1 ? plane : 0);
}

/* The operation knows each image's layout and semaphore. */
static void record_image_barriers(GstVulkanOperation *operation)
{
  g_autoptr(GArray) barriers = gstvk.operation_retrieve_image_barriers(operation);
  VkDependencyInfo dependency = {VK_STRUCTURE_TYPE_DEPENDENCY_INFO, .imageMemoryBarrierCount = barriers->len,
                                 .pImageMemoryBarriers = (gpointer)barriers->data};
  if (gstvk.operation_use_sync2(operation))
    gstvk.operation_pipeline_barrier2(operation, &dependency);
  else
    vkCmdPipelineBarrier(operation->cmd_buf->cmd, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL, 0, NULL, barriers->len,
                         (gpointer)barriers->data);
}

/* A decoder gives one image with all the planes, and an upload one for each. The commands' pool is this
 * operation's alone, and so needs no lock. */
static void record_copies(const Target *target, GstBuffer *frame, const GstVideoInfo *layout)
{
  VkCommandBuffer commands = target->operation->cmd_buf->cmd;
  guint n_planes = layout->finfo->n_planes;
  for (guint i = 0; i < n_planes; i++) {
    XpuGpuImage plane = xpu_plane_image(layout->finfo, i, layout->width, layout->height);
    VkImageAspectFlags aspect =
        gst_buffer_n_memory(frame) == n_planes ? VK_IMAGE_ASPECT_COLOR_BIT : VK_IMAGE_ASPECT_PLANE_0_BIT << i;
    VkBufferImageCopy region = {layout->offset[i], layout->stride[i] / plane.texel_bytes,
                                .imageSubresource = {aspect, 0, 0, 1},
                                .imageExtent = {plane.width, plane.height, 1}};
    vkCmdCopyImageToBuffer(commands, image_of(frame, i)->image, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL,
                           target->buffer, 1, &region);
  }
  VkBufferMemoryBarrier release = {
      VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
      .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
      .dstAccessMask = target->is_exported ? 0 : VK_ACCESS_HOST_READ_BIT,
      .srcQueueFamilyIndex =
          target->is_exported ? target->operation->cmd_buf->pool->queue->family : VK_QUEUE_FAMILY_IGNORED,
      .dstQueueFamilyIndex = target->is_exported ? VK_QUEUE_FAMILY_EXTERNAL : VK_QUEUE_FAMILY_IGNORED,
      .buffer = target->buffer,
      .size = VK_WHOLE_SIZE};
  vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT,
                       target->is_exported ? VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT
                                           : VK_PIPELINE_STAGE_HOST_BIT,
                       0, 0, NULL, 1, &release, 0, NULL);
}

/* An image's layout and semaphore value are read when a copy is recorded, and set when it is submitted. The
 * branches of a tee have the same image at the same time, so they take turns for that long. */
static gboolean submit_copy(const Target *target, GstBuffer *frame, const GstVideoInfo *layout,
                            GError **error)
{
  GstVulkanOperation *operation = target->operation;
  Shared *shared = shared_on(target->device);
  XPU_LOCKED(&shared->lock);
  if (!gstvk.operation_begin(operation, error) ||
      !gstvk.operation_add_dependency_frame(operation, frame, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                                            VK_PIPELINE_STAGE_TRANSFER_BIT) ||
      !gstvk.operation_add_frame_barrier(operation, frame, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                                         VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_READ_BIT,
                                         VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL, NULL))
    return FALSE;
  record_image_barriers(operation);
  record_copies(target, frame, layout);
  return gstvk.operation_end(operation, error);
}

/* On the streaming thread and to its end, since a decoder may use the image as a reference picture next. */
static gboolean run_copy(const Target *target, GstBuffer *frame, const GstVideoInfo *layout, GError **error)
{
  GstVulkanOperation *operation = target->operation;
  g_autoptr(GError) fault = NULL;
  gboolean is_done = submit_copy(target, frame, layout, &fault) && gstvk.operation_wait(operation);
  gstvk.operation_reset(operation);
  return is_done || xpu_fail(error, XPU_ERROR_DEVICE, "a Vulkan image cannot be copied: %s",
                             fault ? fault->message : "GStreamer's device has failed");
}

static gboolean check_images(GstBuffer *frame, const GstVideoFormatInfo *pixels, GError **error)
{
  guint count = gst_buffer_n_memory(frame);
  if (count != 1 && count != pixels->n_planes)
    return xpu_fail(error, XPU_ERROR_INVALID, "a frame of %s has %u Vulkan images", pixels->name, count);
  for (guint i = 0; i < count; i++)
    if (!gst_memory_is_type(gst_buffer_peek_memory(frame, i), GST_VULKAN_IMAGE_MEMORY_ALLOCATOR_NAME) ||
        !(image_of(frame, i)->usage & VK_IMAGE_USAGE_TRANSFER_SRC_BIT))
      return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "a frame's Vulkan image was not made to be copied from");
  return TRUE;
}

gboolean xpu_gst_vulkan_copy(XpuDevice *device, const XpuVideo *video, GstBuffer *frame, GstBuffer **copy,
                             GError **error)
{
  if (!load(error) || !check_images(frame, video->info.finfo, error))
    return FALSE;
  const GstVulkanImageMemory *first = image_of(frame, 0);
  GstVideoInfo layout; /* A decoder's image has the coded size, which may be larger than the picture. */
  gst_video_info_set_format(&layout, video->info.finfo->format, first->create_info.extent.width,
                            first->create_info.extent.height);
  gsize size = xpu_round_up((gint64)layout.size, GRANULE);
  const Target *target = *copy ? gst_mini_object_get_qdata(GST_MINI_OBJECT(*copy), target_quark()) : NULL;
  if (!target || target->device != first->device || gst_buffer_get_size(*copy) < size) {
    gst_clear_buffer(copy);
    if (!(*copy = new_copy(device, first->device, size, error)))
      return FALSE;
    target = gst_mini_object_get_qdata(GST_MINI_OBJECT(*copy), target_quark());
  }
  gst_buffer_add_video_meta_full(*copy, GST_VIDEO_FRAME_FLAG_NONE, layout.finfo->format, layout.width,
                                 layout.height, layout.finfo->n_planes, layout.offset, layout.stride);
  return run_copy(target, frame, &layout, error);
}
