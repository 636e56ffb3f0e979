#include "frames/access.h"

#include "base/error.h"
#include "base/numbers.h"
#include "frames/imports.h"
#include "frames/memory-types.h"
#include "frames/planes.h"

#include <drm_fourcc.h>

typedef struct {
  XpuFrameAccess *access;
  XpuDevice *device;
  const XpuVideo *video;
  GstBuffer *buffer;
  gboolean writes;
  XpuPlanes picture;
  const XpuMemoryType *type; /* of the last plane */
} Attempt;

/* An error here is the reason for a copy. */
static gboolean reach_plane(Attempt *attempt, guint index, GError **error)
{
  const XpuPlanes *picture = &attempt->picture;
  const XpuPlane *plane = &picture->planes[index];
  XpuFrame *frame = &attempt->access->frame;
  guint first, count;
  gsize skip;
  if (!gst_buffer_find_memory(attempt->buffer, plane->offset, plane->size, &first, &count, &skip) ||
      count > 1)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "a plane is spread over several memories");
  GstMemory *memory = gst_buffer_peek_memory(attempt->buffer, first);
  XpuGpuImage image = xpu_plane_image(picture->pixels, index, picture->width, picture->height);
  image.written = attempt->writes;
  image.modifier = attempt->video->modifier;
  image.offset = (gint64)(memory->offset + skip);
  image.stride = plane->stride;
  attempt->type = xpu_memory_type_of(memory, attempt->video->memory);
  XpuBuffer *buffer = xpu_imports_find(attempt->device, memory, attempt->type,
                                       frame->format.as_images ? &image : NULL, error);
  attempt->access->held[index] = buffer;
  if (buffer && frame->format.as_images)
    frame->planes[index] = xpu_buffer_view(buffer);
  return buffer && (frame->format.as_images || xpu_frame_set_plane(frame, index, buffer, image.offset,
                                                                   plane->size, plane->stride, error));
}

static gboolean reach_planes(Attempt *attempt, GError **error)
{
  XpuFrame *frame = &attempt->access->frame;
  *frame = xpu_video_expected_frame(attempt->video, FALSE);
  frame->format.scan = attempt->picture.scan;
  frame->fields = attempt->picture.fields;
  frame->visible = attempt->picture.visible;
  for (guint i = 0; i < attempt->picture.pixels->n_planes; i++)
    if (!reach_plane(attempt, i, error))
      return FALSE;
  return !attempt->writes || !frame->format.is_unaligned ||
         xpu_fail(error, XPU_ERROR_UNSUPPORTED, "the frame's rows do not begin at multiples of 4 bytes");
}

static gboolean copy_plane(const XpuFrame *staged, const XpuPlanes *picture, guint index, GstBuffer *buffer,
                           gboolean to_buffer)
{
  const XpuPlane *plane = &picture->planes[index];
  const XpuView *view = &staged->planes[index];
  gint64 stride = staged->strides[index];
  char *own = (char *)view->buffer->data + view->offset + staged->offsets[index];
  guint first, count;
  gsize skip;
  GstMapInfo map;
  gst_buffer_find_memory(buffer, plane->offset, plane->size, &first, &count, &skip);
  /* Several are joined in a copy, which cannot be written. */
  g_autoptr(GstMemory) memory = gst_buffer_get_memory_range(buffer, first, (int)count);
  if ((to_buffer && count > 1) || !memory ||
      !gst_memory_map(memory, &map, to_buffer ? GST_MAP_WRITE : GST_MAP_READ))
    return FALSE;
  gboolean is_whole = plane->stride == stride;
  for (gint64 row = 0; row < (is_whole ? 1 : plane->rows); row++) {
    char *ours = own + row * stride, *theirs = (char *)map.data + skip + row * plane->stride;
    memcpy(to_buffer ? theirs : ours, to_buffer ? ours : theirs, is_whole ? plane->size : plane->row_bytes);
  }
  gst_memory_unmap(memory, &map);
  return TRUE;
}

static gboolean copy_planes(const XpuFrame *staged, const XpuPlanes *picture, GstBuffer *buffer,
                            gboolean to_buffer, GError **error)
{
  for (guint i = 0; i < picture->pixels->n_planes; i++)
    if (!copy_plane(staged, picture, i, buffer, to_buffer))
      return xpu_fail(error, XPU_ERROR_INVALID, "a frame's memory cannot be %s",
                      to_buffer ? "written" : "read");
  return TRUE;
}

static const char *advise(const Attempt *attempt)
{
  if (attempt->writes)
    return "Let the next element take the frames that this one allocates.";
  return xpu_device_info(attempt->device)->caches_host_memory
             ? "Have the element before it give dma-bufs, or use the pool that it is offered."
             : "Have the element before it give dma-bufs. It is offered no pool, since this device's is "
               "uncached.";
}

/* Gives the frame memory of our own. Tiles stay as they are, and rows become whole words. */
static gboolean allocate(const Attempt *attempt, XpuPlace place, XpuBuffer **buffer, GError **error)
{
  const XpuPlanes *picture = &attempt->picture;
  gboolean is_tiled = GST_VIDEO_FORMAT_INFO_IS_TILED(picture->pixels);
  gint64 sizes[XPU_MAX_PLANES] = {0}, strides[XPU_MAX_PLANES] = {0};
  for (guint i = 0; i < picture->pixels->n_planes; i++) {
    const XpuPlane *plane = &picture->planes[i];
    strides[i] = is_tiled ? plane->stride : xpu_round_up(plane->row_bytes, 4);
    sizes[i] = is_tiled ? plane->size : strides[i] * plane->rows;
  }
  return xpu_frame_allocate(&attempt->access->frame, sizes, strides, attempt->device, place, buffer, error);
}

static gboolean stage(const Attempt *attempt, const GError *reason, GError **error)
{
  XpuFrameAccess *access = attempt->access;
  const XpuPlanes *picture = &attempt->picture;
  gint64 bytes = xpu_planes_bytes(picture);
  xpu_frame_access_end(access);
  if (attempt->video->modifier != DRM_FORMAT_MOD_LINEAR)
    return xpu_fail(error, reason->code, "a tiled frame cannot be used, since %s", reason->message);
  if (!allocate(attempt, XPU_PLACE_HOST, &access->staging, error))
    return FALSE;
  access->is_staged = TRUE;
  access->transfer = (XpuTransfer){.path = "copy",
                                   .reason = g_intern_string(reason->message),
                                   .advice = advise(attempt),
                                   .uploaded = attempt->writes ? 0 : bytes,
                                   .downloaded = attempt->writes ? bytes : 0,
                                   .cpu_copied = bytes};
  return attempt->writes || copy_planes(&access->frame, picture, attempt->buffer, FALSE, error);
}

gboolean xpu_frame_access_begin(XpuFrameAccess *access, XpuDevice *device, const XpuVideo *video,
                                GstBuffer *buffer, gboolean writes, GError **error)
{
  Attempt attempt = {.access = access, .device = device, .video = video, .buffer = buffer, .writes = writes};
  g_autoptr(GError) reason = NULL;
  xpu_frame_access_end(access);
  if (!xpu_planes_find(&attempt.picture, video, buffer, error))
    return FALSE;
  if (writes && (attempt.picture.visible.x || attempt.picture.visible.y))
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                    "a frame that is written cannot be cropped at its left or top");
  if (writes && xpu_format_is_only_read(attempt.picture.pixels))
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "%s can be read, but not written",
                    attempt.picture.pixels->name);
  if (!reach_planes(&attempt, &reason))
    return stage(&attempt, reason, error);
  access->transfer =
      (XpuTransfer){.path = access->frame.format.as_images ? attempt.type->image_path : attempt.type->path};
  if (access->held[0]->data && xpu_device_info(device)->is_discrete) {
    access->transfer.reason = "the frame is in system memory, across a bus from the device";
    *(writes ? &access->transfer.downloaded : &access->transfer.uploaded) =
        xpu_planes_bytes(&attempt.picture);
  }
  if (!writes || !access->frame.format.as_images)
    return TRUE;
  access->tiled = access->frame;
  return allocate(&attempt, XPU_PLACE_DEVICE, &access->linear, error);
}

gboolean xpu_frame_access_upload(XpuFrameAccess *access, XpuGraph *graph, GError **error)
{
  XpuFrame *frame = &access->frame;
  XpuDevice *device = frame->planes[0].buffer->device;
  guint n_planes = xpu_frame_pixels(&frame->format)->n_planes;
  gint64 offsets[XPU_MAX_PLANES + 1] = {0};
  if (!frame->planes[0].buffer->data || !xpu_device_info(device)->is_discrete)
    return TRUE;
  for (guint i = 0; i < n_planes; i++)
    offsets[i + 1] = offsets[i] + xpu_round_up(frame->planes[i].size, xpu_pool_alignment(device->pool));
  if (!xpu_buffer_reserve(&access->linear, device, offsets[n_planes], XPU_PLACE_DEVICE, error))
    return FALSE;
  for (guint i = 0; i < n_planes; i++) {
    XpuView copy = {access->linear, offsets[i], frame->planes[i].size};
    xpu_graph_add_copy(graph, copy, frame->planes[i]);
    frame->planes[i] = copy;
  }
  return TRUE;
}

void xpu_frame_access_add_output(const XpuFrameAccess *access, XpuGraph *graph)
{
  for (guint i = 0; i < XPU_MAX_PLANES && access->tiled.planes[i].buffer; i++)
    xpu_graph_add_copy_to_image(graph, access->tiled.planes[i].buffer, access->frame.planes[i],
                                access->frame.strides[i]);
}

gboolean xpu_frame_access_deliver(const XpuFrameAccess *access, const XpuVideo *video, GstBuffer *buffer,
                                  GError **error)
{
  XpuPlanes picture;
  return !access->is_staged || (xpu_planes_find(&picture, video, buffer, error) &&
                                copy_planes(&access->frame, &picture, buffer, TRUE, error));
}

void xpu_frame_access_end(XpuFrameAccess *access)
{
  for (guint i = 0; i < XPU_MAX_PLANES; i++)
    g_clear_pointer(&access->held[i], xpu_buffer_unref);
  access->is_staged = FALSE;
  access->tiled = (XpuFrame){0};
}

void xpu_frame_access_clear(XpuFrameAccess *access)
{
  xpu_frame_access_end(access);
  g_clear_pointer(&access->staging, xpu_buffer_unref);
  g_clear_pointer(&access->linear, xpu_buffer_unref);
}
