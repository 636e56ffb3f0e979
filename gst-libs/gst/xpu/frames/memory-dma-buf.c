/* Dma-bufs, linear or tiled: anyone's that come, and our own on a device that exports them. */
#include "base/error.h"
#include "base/numbers.h"
#include "base/switches.h"
#include "frames/frame-pool.h"
#include "frames/imports.h"

#include <drm_fourcc.h>
#include <gst/allocators/allocators.h>

/* What displays, encoders and other GPUs ask of a linear frame, and drivers of a tiled plane. */
enum { STRIDE_ALIGNMENT = 256, TILED_PLANE_ALIGNMENT = 65536, TILE_ROWS = 32 };

/* Intel's Xe2, in a processor and on a card. They are newer than some distributions' headers. */
#define LUNAR_LAKE_COMPRESSED fourcc_mod_code(INTEL, 16)
#define BATTLEMAGE_COMPRESSED fourcc_mod_code(INTEL, 17)

/* These have no auxiliary plane. Their state lies beside the memory, which must have been allocated for that,
 * and ours is a plain buffer's. */
static gboolean is_compressed(guint64 modifier)
{
  return modifier == LUNAR_LAKE_COMPRESSED || modifier == BATTLEMAGE_COMPRESSED ||
         (IS_AMD_FMT_MOD(modifier) && AMD_FMT_MOD_GET(DCC, modifier));
}

static gboolean needs_images(guint64 modifier)
{
  return modifier != DRM_FORMAT_MOD_LINEAR || xpu_switched_off(XPU_SWITCH_LINEAR_BUFFERS);
}

static GArray *plane_modifiers(XpuDevice *device, GstVideoFormat format, guint plane, gboolean writes)
{
  XpuGpuImage image = xpu_plane_image(gst_video_format_get_info(format), plane, 2, 2);
  image.written = writes;
  return xpu_gpu_image_modifiers(device->gpu, &image);
}

static gboolean all_planes_have(XpuDevice *device, GstVideoFormat format, guint64 modifier, gboolean writes)
{
  gboolean found = TRUE;
  for (guint plane = 1; found && plane < gst_video_format_get_info(format)->n_planes; plane++) {
    g_autoptr(GArray) modifiers = plane_modifiers(device, format, plane, writes);
    found = FALSE;
    for (guint i = 0; i < modifiers->len; i++)
      found |= g_array_index(modifiers, guint64, i) == modifier;
  }
  return found;
}

/* Linear comes first: kernels write it directly, and every device can read it. */
static void list_drm_formats(XpuDevice *device, gboolean writes, GValue *list)
{
  for (guint i = 0; xpu_nth_frame_format(i); i++) {
    guint32 fourcc = gst_video_dma_drm_fourcc_from_format(xpu_nth_frame_format(i));
    if (fourcc == DRM_FORMAT_INVALID)
      continue;
    g_autoptr(GArray) modifiers = plane_modifiers(device, xpu_nth_frame_format(i), 0, writes);
    if (!needs_images(DRM_FORMAT_MOD_LINEAR))
      xpu_drm_formats_add(list, fourcc, DRM_FORMAT_MOD_LINEAR);
    for (guint j = 0; j < modifiers->len; j++) {
      guint64 modifier = g_array_index(modifiers, guint64, j);
      if (needs_images(modifier) && !(writes && is_compressed(modifier)) &&
          all_planes_have(device, xpu_nth_frame_format(i), modifier, writes))
        xpu_drm_formats_add(list, fourcc, modifier);
    }
  }
}

static gboolean narrow_caps(XpuDevice *device, gboolean writes, GstStructure *fields)
{
  g_auto(GValue) list = G_VALUE_INIT;
  g_value_init(&list, GST_TYPE_LIST);
  if (writes ? xpu_gpu_export_kind(device->gpu) == XPU_FD_DMA_BUF : xpu_device_info(device)->imports_dma_bufs)
    list_drm_formats(device, writes, &list);
  if (!writes && xpu_device_info(device)->imports_dma_bufs && !needs_images(DRM_FORMAT_MOD_LINEAR))
    xpu_drm_formats_add_read_only(&list);
  if (!gst_value_list_get_size(&list))
    return FALSE;
  gst_structure_set_value(fields, "drm-format", &list);
  return TRUE;
}

static gboolean read_caps(XpuVideo *video, GstStructure *fields, GError **error)
{
  const char *drm_format = gst_structure_get_string(fields, "drm-format");
  GstVideoFormat pixels = xpu_drm_format_pixels(drm_format);
  if (!pixels)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "the dma-buf caps name no drm-format that is known");
  gst_video_dma_drm_fourcc_from_string(drm_format, &video->modifier);
  video->as_images = needs_images(video->modifier);
  gst_structure_set(fields, "format", G_TYPE_STRING, gst_video_format_to_string(pixels), NULL);
  return TRUE;
}

static gboolean owns(GstMemory *memory, gboolean is_named)
{
  return is_named ? gst_is_fd_memory(memory) : gst_is_dmabuf_memory(memory);
}

static XpuBuffer *import(XpuDevice *device, GstMemory *memory, const XpuGpuImage *image, GError **error)
{
  const XpuGpuInfo *info = xpu_device_info(device);
  int fd = gst_fd_memory_get_fd(memory);
  if (!(image ? info->imports_images : info->imports_dma_bufs)) {
    xpu_fail(error, XPU_ERROR_UNSUPPORTED, "the driver of %s cannot import %sdma-bufs", info->name,
             info->imports_dma_bufs ? "tiled " : "");
    return NULL;
  }
  return xpu_buffer_adopt(device,
                          image ? xpu_gpu_import_image(device->gpu, fd, image, error)
                                : xpu_gpu_import_dma_buf(device->gpu, fd, error),
                          TRUE);
}

/* Intel's media and display drivers take a plane's offset as a number of whole rows of the first plane's
 * tiles.
 */
static gint64 place_tiled_plane(gint64 least, gint64 first_stride)
{
  gint64 row_of_tiles = first_stride * TILE_ROWS, offset = xpu_round_up(least, row_of_tiles);
  while (offset % TILED_PLANE_ALIGNMENT)
    offset += row_of_tiles;
  return offset;
}

static gboolean lay_out(XpuDevice *device, const XpuVideo *video, gboolean may_pad, GstVideoInfo *layout,
                        GError **error)
{
  const GstVideoInfo *info = &video->info;
  if (video->modifier == DRM_FORMAT_MOD_LINEAR && !may_pad)
    return TRUE;
  layout->size = 0;
  for (guint i = 0; i < info->finfo->n_planes; i++) {
    XpuGpuImage image = xpu_plane_image(info->finfo, i, info->width, info->height);
    image.written = TRUE;
    image.modifier = video->modifier;
    /* Some consumers work out the chroma's stride from the luma's, so the two are padded alike. */
    image.stride = xpu_plane_row_bytes(info->finfo, i, (int)xpu_round_up(info->width, STRIDE_ALIGNMENT));
    gint64 size =
        video->as_images ? xpu_gpu_image_measure(device->gpu, &image, error) : image.stride * image.height;
    if (!size)
      return FALSE;
    layout->stride[i] = (int)image.stride;
    layout->offset[i] =
        video->modifier ? place_tiled_plane((gint64)layout->size, layout->stride[0]) : (gint64)layout->size;
    layout->size = layout->offset[i] + size;
  }
  return TRUE;
}

static GstMemory *allocate(XpuDevice *device, GstAllocator *allocator, gsize size,
                           const XpuConsumer *consumer, GError **error)
{
  int fd = -1;
  gint64 room = xpu_round_up((gint64)size, 4);
  /* AMD's own memory cannot be mapped at all, and any other card's is slow to read. A driver that exports
   * nothing else still serves a consumer that imports. */
  g_autoptr(XpuBuffer) buffer =
      consumer->has_ring ? xpu_buffer_new_dma_buf(device, room, XPU_PLACE_MAPPED_DMA_BUF, &fd, NULL) : NULL;
  buffer = buffer ? buffer : xpu_buffer_new_dma_buf(device, room, XPU_PLACE_EXPORTED, &fd, error);
  if (!buffer)
    return NULL;
  GstMemory *memory = gst_dmabuf_allocator_alloc(allocator, fd, size);
  xpu_imports_remember(memory, buffer);
  return memory;
}

static GstAllocator *new_allocator(const XpuPoolOwner *owner)
{
  return gst_dmabuf_allocator_new();
}

static GstBufferPool *offer(const XpuPoolOwner *owner, const XpuConsumer *consumer, GstQuery *query,
                            GstCaps *caps, guint size)
{
  g_autoptr(GstCaps) writable = gst_caps_from_string(XPU_MEMORY_DMA_BUF.caps);
  if (!narrow_caps(owner->device, TRUE, gst_caps_get_structure(writable, 0)) ||
      !gst_caps_can_intersect(caps, writable))
    return NULL;
  return xpu_frame_pool_new(&XPU_MEMORY_DMA_BUF, owner, caps, consumer, NULL);
}

const XpuMemoryType XPU_MEMORY_DMA_BUF = {
    .path = "dma-buf",
    .image_path = "dma-buf-image",
    .feature = GST_CAPS_FEATURE_MEMORY_DMABUF,
    .caps = "video/x-raw(" GST_CAPS_FEATURE_MEMORY_DMABUF "), format=(string)DMA_DRM, " XPU_CAPS_SIZES,
    .narrow_caps = narrow_caps,
    .read_caps = read_caps,
    .owns = owns,
    .wait = xpu_imports_wait_for_fd,
    .import = import,
    .new_allocator = new_allocator,
    .lay_out = lay_out,
    .allocate = allocate,
    .offer = offer,
    .needs_video_meta = TRUE,
};
