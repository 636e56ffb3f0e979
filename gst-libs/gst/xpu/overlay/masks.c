#include "overlay/masks.h"

#include "base/error.h"
#include "overlay/colours.h"

#include <gst/video/video.h>

#if GST_CHECK_VERSION(1, 26, 0)
enum { TINT = 115, N_REGIONS = 256 };

/* Ids of 16 bits share the bytes above 0. */
static guint8 to_byte(guint id)
{
  return id ? (id - 1) % (N_REGIONS - 1) + 1 : 0;
}

static void fill_palette(XpuColour *palette, const GstAnalyticsMtd *mask)
{
  GstAnalyticsClsMtd names;
  gsize n_names = xpu_mask_find_names(mask, &names) ? gst_analytics_cls_mtd_get_length(&names) : 0;
  for (guint i = 0; i < N_REGIONS; i++)
    palette[i] = xpu_colour_with_alpha(xpu_colour_of_number(i), TINT);
  for (gsize i = 0; i < MIN(n_names, gst_analytics_segmentation_mtd_get_region_count(mask)); i++)
    palette[to_byte(gst_analytics_segmentation_mtd_get_region_id(mask, i))] =
        xpu_colour_with_alpha(xpu_colour_of_label(gst_analytics_cls_mtd_get_quark(&names, i)), TINT);
}

static void copy_row(guint8 *to, const guint8 *from, const GstVideoMeta *layout)
{
  if (layout->format == GST_VIDEO_FORMAT_GRAY8)
    memcpy(to, from, layout->width);
  else
    for (gsize x = 0; x < layout->width; x++)
      to[x] = to_byte(layout->format == GST_VIDEO_FORMAT_GRAY16_LE ? GST_READ_UINT16_LE(from + 2 * x)
                                                                   : GST_READ_UINT16_BE(from + 2 * x));
}

static gboolean add_regions(XpuScene *scene, GstBuffer *buffer, XpuBitmap *bitmap, GError **error)
{
  const GstVideoMeta *layout = gst_buffer_get_video_meta(buffer);
  if (!layout || (layout->format != GST_VIDEO_FORMAT_GRAY8 && layout->format != GST_VIDEO_FORMAT_GRAY16_LE &&
                  layout->format != GST_VIDEO_FORMAT_GRAY16_BE))
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "a segmentation mask has no video metadata that says it is GRAY8 or GRAY16");
  gint64 row = (gint64)layout->width * (layout->format == GST_VIDEO_FORMAT_GRAY8 ? 1 : 2);
  gsize size = gst_buffer_get_size(buffer), stride = layout->stride[0], offset = layout->offset[0];
  if (!row || !layout->height || layout->stride[0] < row || offset > size ||
      (guint64)(layout->height - 1) * stride + row > size - offset)
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "a segmentation mask of %ux%u with a stride of %d does not fit its %" G_GSIZE_FORMAT
                    " bytes",
                    layout->width, layout->height, layout->stride[0], size);
  GstMapInfo map;
  if (!gst_buffer_map(buffer, &map, GST_MAP_READ))
    return xpu_fail(error, XPU_ERROR_INVALID, "a segmentation mask's memory cannot be read");
  *bitmap = (XpuBitmap){0, layout->width, layout->height};
  guint8 *to = xpu_scene_add_bytes(scene, (guint64)layout->width * layout->height, &bitmap->offset);
  for (gsize y = 0; to && y < layout->height; y++)
    copy_row(to + y * layout->width, map.data + offset + y * stride, layout);
  gst_buffer_unmap(buffer, &map);
  return TRUE;
}

gboolean xpu_mask_add(XpuScene *scene, const GstAnalyticsMtd *mask, XpuColour colour, GError **error)
{
  int x, y;
  guint width, height;
  XpuRect visible;
  g_autoptr(GstBuffer) buffer = gst_analytics_segmentation_mtd_get_mask(mask, &x, &y, &width, &height);
  if (!buffer || !xpu_scene_clip(scene, x, y, (double)x + width, (double)y + height, &visible))
    return TRUE;
  XpuFigure figure = {.kind = XPU_FIGURE_MASK,
                      colour ? xpu_colour_with_alpha(colour, TINT) : 0,
                      (float)x,
                      (float)y,
                      (float)((double)x + width),
                      (float)((double)y + height)};
  if (!add_regions(scene, buffer, &figure.bitmap, error))
    return FALSE;
  XpuColour *palette =
      colour ? NULL : xpu_scene_add_bytes(scene, N_REGIONS * sizeof *palette, &figure.palette);
  if (palette)
    fill_palette(palette, mask);
  xpu_scene_add(scene, XPU_LAYER_AREAS, figure);
  return TRUE;
}
#else
gboolean xpu_mask_add(XpuScene *scene, const GstAnalyticsMtd *mask, XpuColour colour, GError **error)
{
  g_assert_not_reached();
}
#endif
