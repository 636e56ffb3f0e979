#include "frames/planes.h"

#include "base/error.h"
#include "base/numbers.h"

#include <drm_fourcc.h>

/* A plane ends with its last sample: a producer need not pad the last row. Only the driver knows the size of
 * one with a modifier. */
static gboolean measure_rows(const XpuPlanes *self, XpuPlane *plane, gboolean has_modifier, GError **error)
{
  plane->size = has_modifier ? 1 : (plane->rows - 1) * plane->stride + plane->row_bytes;
  return plane->stride >= plane->row_bytes ||
         xpu_fail(error, XPU_ERROR_INVALID,
                  "a frame's stride of %" G_GINT64_FORMAT " bytes is too small for %d pixels of %s",
                  plane->stride, self->width, self->pixels->name);
}

/* With @is_pitch, the stride is DRM's: the bytes that a row of pixels would take. */
static gboolean measure_tiles(const XpuPlanes *self, guint index, XpuPlane *plane, gboolean is_pitch,
                              GError **error)
{
  const GstVideoTileInfo *tile = &self->pixels->tile_info[index];
  gboolean zigzags = self->pixels->tile_mode == GST_VIDEO_TILE_MODE_ZFLIPZ_2X2;
  gint64 least_across = xpu_div_up(plane->row_bytes, tile->stride),
         least_down = xpu_div_up(plane->rows, tile->height);
  gint64 across = is_pitch ? plane->stride / tile->stride : GST_VIDEO_TILE_X_TILES(plane->stride);
  gint64 down = is_pitch ? least_down : GST_VIDEO_TILE_Y_TILES(plane->stride);
  if (is_pitch && (plane->stride % tile->stride || across > GST_VIDEO_TILE_X_TILES_MASK))
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "a frame's stride of %" G_GINT64_FORMAT " bytes is no row of %s tiles, of %u bytes each",
                    plane->stride, self->pixels->name, tile->stride);
  if (across < least_across || down < least_down || (zigzags && across % 2))
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "a frame's stride gives a plane %dx%d tiles, but %dx%d %s needs %dx%d%s", (int)across,
                    (int)down, self->width, self->height, self->pixels->name, (int)least_across,
                    (int)least_down, zigzags ? ", and an even number across" : "");
  plane->stride = GST_VIDEO_TILE_MAKE_STRIDE(across, down);
  /* A zigzag runs through two rows of tiles at once. */
  plane->size = across * MIN(down, xpu_round_up(least_down, zigzags ? 2 : 1)) * tile->size;
  return TRUE;
}

static gboolean measure_planes(XpuPlanes *self, const XpuVideo *video, GstBuffer *buffer, GError **error)
{
  const GstVideoInfo *info = &video->info;
  const GstVideoMeta *meta = gst_buffer_get_video_meta(buffer);
  gsize buffer_size = gst_buffer_get_size(buffer);
  for (guint i = 0; i < self->pixels->n_planes; i++) {
    XpuPlane *plane = &self->planes[i];
    *plane = (XpuPlane){.offset = (gint64)(meta ? meta->offset[i] : info->offset[i]),
                        .stride = meta ? meta->stride[i] : info->stride[i],
                        .row_bytes = xpu_plane_row_bytes(self->pixels, i, self->width),
                        .rows = xpu_plane_rows(self->pixels, i, self->height)};
    if (!(GST_VIDEO_FORMAT_INFO_IS_TILED(self->pixels)
              ? measure_tiles(self, i, plane, meta && meta->format == GST_VIDEO_FORMAT_DMA_DRM, error)
              : measure_rows(self, plane, video->modifier != DRM_FORMAT_MOD_LINEAR, error)))
      return FALSE;
    if (plane->offset < 0 || plane->offset > (gint64)buffer_size - plane->size)
      return xpu_fail(error, XPU_ERROR_INVALID,
                      "a frame of %" G_GSIZE_FORMAT " bytes is too small for %dx%d %s", buffer_size,
                      self->width, self->height, self->pixels->name);
  }
  return TRUE;
}

/* Whether another row fits after a plane: in its memory, and before the next plane. */
static gboolean has_spare_row(const XpuPlanes *self, const XpuPlane *plane, GstBuffer *buffer)
{
  gint64 size = plane->size + plane->stride;
  guint first, count;
  gsize skip;
  for (guint i = 0; i < self->pixels->n_planes; i++)
    if (self->planes[i].offset > plane->offset && self->planes[i].offset < plane->offset + size)
      return FALSE;
  return plane->offset + size <= (gint64)gst_buffer_get_size(buffer) &&
         gst_buffer_find_memory(buffer, plane->offset, size, &first, &count, &skip) && count == 1;
}

/* When the fields of 4:2:0 have an odd number of lines, the bottom one's last has a chroma row that a
 * progressive frame lacks. GStreamer's layouts of most formats have room for it, and others do not. */
static void add_last_chroma_row(XpuPlanes *self, GstBuffer *buffer)
{
  if (!self->pixels->h_sub[1] || self->height % 4 != 2 || GST_VIDEO_FORMAT_INFO_IS_TILED(self->pixels))
    return;
  for (guint i = 1; i < self->pixels->n_planes; i++)
    if (!has_spare_row(self, &self->planes[i], buffer))
      return;
  for (guint i = 1; i < self->pixels->n_planes; i++) {
    self->planes[i].rows++;
    self->planes[i].size += self->planes[i].stride;
  }
}

static XpuScan find_scan(const GstVideoInfo *info, GstBuffer *buffer)
{
  gboolean is_marked = GST_BUFFER_FLAG_IS_SET(buffer, GST_VIDEO_BUFFER_FLAG_INTERLACED);
  return info->interlace_mode == GST_VIDEO_INTERLACE_MODE_MIXED && is_marked ? XPU_SCAN_INTERLEAVED
                                                                             : xpu_video_usual_scan(info);
}

static XpuField find_first_field(const GstVideoInfo *info, GstBuffer *buffer)
{
  GstVideoFieldOrder order = GST_VIDEO_INFO_FIELD_ORDER(info);
  if (info->interlace_mode == GST_VIDEO_INTERLACE_MODE_ALTERNATE)
    return GST_VIDEO_BUFFER_IS_BOTTOM_FIELD(buffer) ? XPU_FIELD_BOTTOM : XPU_FIELD_TOP;
  /* This is how gst_video_frame_map() decides. */
  gboolean is_top = order == GST_VIDEO_FIELD_ORDER_TOP_FIELD_FIRST ||
                    GST_BUFFER_FLAG_IS_SET(buffer, GST_VIDEO_BUFFER_FLAG_TFF);
  return is_top ? XPU_FIELD_TOP : XPU_FIELD_BOTTOM;
}

static void find_fields(XpuPlanes *self, const XpuVideo *video, GstBuffer *buffer)
{
  if (self->scan == XPU_SCAN_INTERLEAVED && !video->as_images)
    add_last_chroma_row(self, buffer);
  XpuField first = find_first_field(&video->info, buffer);
  gint64 rows = self->planes[self->pixels->n_planes - 1].rows;
  self->fields = (XpuFields){
      .first = first, .current = first, .chroma_rows = self->scan == XPU_SCAN_ONE_FIELD ? 2 * rows : rows};
}

static gboolean find_visible(XpuPlanes *self, const GstVideoInfo *info, GstBuffer *buffer, GError **error)
{
  const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta(buffer);
  gint64 x = crop ? crop->x : 0, y = crop ? crop->y : 0;
  gint64 width = crop ? crop->width : (guint)info->width, height = crop ? crop->height : (guint)info->height;
  int lines = self->scan == XPU_SCAN_ONE_FIELD ? 2 * self->height : self->height;
  self->visible = (GstVideoRectangle){(int)x, (int)y, (int)width, (int)height};
  return (width > 0 && height > 0 && x + width <= self->width && y + height <= lines) ||
         xpu_fail(error, XPU_ERROR_INVALID, "a frame of %dx%d does not hold its visible part, %ux%u at %u,%u",
                  self->width, lines, (guint)width, (guint)height, (guint)x, (guint)y);
}

gboolean xpu_planes_find(XpuPlanes *self, const XpuVideo *video, GstBuffer *buffer, GError **error)
{
  const GstVideoInfo *info = &video->info;
  const GstVideoMeta *meta = gst_buffer_get_video_meta(buffer);
  *self = (XpuPlanes){.pixels = info->finfo,
                      .width = meta ? (int)MIN(meta->width, G_MAXINT16) : info->width,
                      .height = meta ? (int)MIN(meta->height, G_MAXINT16) : info->height,
                      .scan = find_scan(info, buffer)};
  /* GStreamer's pools give a field the height of its frame, and others may give its own. */
  if (self->scan == XPU_SCAN_ONE_FIELD && self->height >= info->height)
    self->height = (self->height + 1) / 2;
  if (meta && ((meta->format != info->finfo->format && meta->format != GST_VIDEO_FORMAT_DMA_DRM) ||
               meta->n_planes != info->finfo->n_planes || !meta->width || !meta->height))
    return xpu_fail(error, XPU_ERROR_INVALID, "a frame's video metadata does not describe %s, as its caps do",
                    info->finfo->name);
  if (video->modifier != DRM_FORMAT_MOD_LINEAR && !meta)
    return xpu_fail(error, XPU_ERROR_INVALID, "a tiled frame has no video metadata to give its layout");
  if (!measure_planes(self, video, buffer, error))
    return FALSE;
  if (self->scan != XPU_SCAN_PROGRESSIVE)
    find_fields(self, video, buffer);
  return find_visible(self, info, buffer, error);
}

gint64 xpu_planes_bytes(const XpuPlanes *self)
{
  gint64 bytes = 0;
  for (guint i = 0; i < self->pixels->n_planes; i++)
    bytes += self->planes[i].row_bytes * self->planes[i].rows;
  return bytes;
}
