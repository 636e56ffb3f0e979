#include "frames/formats.h"

#include "base/numbers.h"

#include <drm_fourcc.h>

#define SEMI_PLANAR(how) {.kind = (how), .first = {0, 0, 1}, .step = {1, 2, 2}}
#define YUYV_IN_16_BITS(unused) {.first = {0, 2, 6}, .step = {4, 8, 8}, .shift = (unused)}
#define UYVA_IN_16_BITS(unused) {.first = {2, 0, 4, 6}, .step = {8, 8, 8, 8}, .shift = (unused)}
#define IN_WORD(a, b, c) {.kind = XPU_SAMPLES_IN_WORD, .first = {a, b, c, 30}, .step = {32, 32, 32, 32}}

/* Those for which GStreamer's table does not tell where the samples are. */
static const XpuSampleLayout LAYOUTS[] = {
    [GST_VIDEO_FORMAT_GRAY16_BE] = {.step = {2}, .is_big_endian = TRUE},
    [GST_VIDEO_FORMAT_RGBA64_BE] = {.first = {0, 2, 4, 6}, .step = {8, 8, 8, 8}, .is_big_endian = TRUE},
    [GST_VIDEO_FORMAT_Y210] = YUYV_IN_16_BITS(6),
    [GST_VIDEO_FORMAT_Y212_LE] = YUYV_IN_16_BITS(4),
    [GST_VIDEO_FORMAT_Y412_LE] = UYVA_IN_16_BITS(4),
    [GST_VIDEO_FORMAT_Y410] = IN_WORD(10, 0, 20),
    [GST_VIDEO_FORMAT_BGR10A2_LE] = IN_WORD(20, 10, 0),
    [GST_VIDEO_FORMAT_RGB10A2_LE] = IN_WORD(0, 10, 20),
    [GST_VIDEO_FORMAT_v210] = {.kind = XPU_SAMPLES_THREE_A_WORD, .first = {1, 0, 2}, .step = {2, 4, 4}},
    [GST_VIDEO_FORMAT_GRAY10_LE32] = {.kind = XPU_SAMPLES_THREE_A_WORD, .step = {1}},
    [GST_VIDEO_FORMAT_NV12_10LE32] = SEMI_PLANAR(XPU_SAMPLES_THREE_A_WORD),
    [GST_VIDEO_FORMAT_NV16_10LE32] = SEMI_PLANAR(XPU_SAMPLES_THREE_A_WORD),
    [GST_VIDEO_FORMAT_NV12_10LE40] = SEMI_PLANAR(XPU_SAMPLES_RUN_ON),
    [GST_VIDEO_FORMAT_NV12_10LE40_4L4] = SEMI_PLANAR(XPU_SAMPLES_RUN_ON),
    [GST_VIDEO_FORMAT_NV12_10BE_8L128] = SEMI_PLANAR(XPU_SAMPLES_RUN_ON_BE),
    [GST_VIDEO_FORMAT_MT2110T] = SEMI_PLANAR(XPU_SAMPLES_SPLIT_TILED),
    [GST_VIDEO_FORMAT_MT2110R] = SEMI_PLANAR(XPU_SAMPLES_SPLIT_RASTER),
#if GST_CHECK_VERSION(1, 26, 0)
    [GST_VIDEO_FORMAT_Y216_LE] = YUYV_IN_16_BITS(0),
    [GST_VIDEO_FORMAT_Y416_LE] = UYVA_IN_16_BITS(0),
#endif
#if GST_CHECK_VERSION(1, 28, 0)
    [GST_VIDEO_FORMAT_BGR10x2_LE] = IN_WORD(20, 10, 0),
    [GST_VIDEO_FORMAT_RGB10x2_LE] = IN_WORD(0, 10, 20),
    [GST_VIDEO_FORMAT_NV16_10LE40] = SEMI_PLANAR(XPU_SAMPLES_RUN_ON),
#endif
};

static GstStaticCaps written = GST_STATIC_CAPS("video/x-raw, format=" XPU_FRAME_FORMATS);
static GstStaticCaps readable = GST_STATIC_CAPS("video/x-raw, format=" XPU_READ_FORMATS);

static GstVideoFormat nth_format(GstStaticCaps *all, guint index)
{
  g_autoptr(GstCaps) caps = gst_static_caps_get(all);
  const GValue *list = gst_structure_get_value(gst_caps_get_structure(caps, 0), "format");
  return index < gst_value_list_get_size(list)
             ? gst_video_format_from_string(g_value_get_string(gst_value_list_get_value(list, index)))
             : GST_VIDEO_FORMAT_UNKNOWN;
}

GstVideoFormat xpu_nth_frame_format(guint index)
{
  return nth_format(&written, index);
}

GstVideoFormat xpu_nth_read_format(guint index)
{
  return nth_format(&readable, index);
}

gboolean xpu_format_is_read(GstVideoFormat format)
{
  GstVideoFormat other;
  for (guint i = 0; (other = xpu_nth_read_format(i)); i++)
    if (other == format)
      return TRUE;
  return FALSE;
}

gboolean xpu_format_is_only_read(const GstVideoFormatInfo *pixels)
{
  XpuSampleKind kind = xpu_sample_layout(pixels).kind;
  return GST_VIDEO_FORMAT_INFO_IS_TILED(pixels) || (kind != XPU_SAMPLES_WHOLE && kind != XPU_SAMPLES_IN_WORD);
}

void xpu_formats_keep_written(GstStructure *fields)
{
  g_autoptr(GstCaps) caps = gst_static_caps_get(&written);
  gst_structure_set_value(fields, "format",
                          gst_structure_get_value(gst_caps_get_structure(caps, 0), "format"));
}

GstVideoFormat xpu_drm_format_pixels(const char *drm_format)
{
  if (!drm_format)
    return GST_VIDEO_FORMAT_UNKNOWN;
  guint64 modifier = DRM_FORMAT_MOD_LINEAR;
  guint32 fourcc = gst_video_dma_drm_fourcc_from_string(drm_format, &modifier);
#if GST_CHECK_VERSION(1, 26, 0)
  GstVideoFormat exact = gst_video_dma_drm_format_to_gst_format(fourcc, modifier);
  if (exact)
    return exact;
#endif
  return gst_video_dma_drm_fourcc_to_format(fourcc);
}

void xpu_drm_formats_add(GValue *list, guint32 fourcc, guint64 modifier)
{
  GValue name = G_VALUE_INIT;
  g_value_take_string(g_value_init(&name, G_TYPE_STRING),
                      gst_video_dma_drm_fourcc_to_string(fourcc, modifier));
  gst_value_list_append_and_take_value(list, &name);
}

void xpu_drm_formats_add_read_only(GValue *list)
{
#if GST_CHECK_VERSION(1, 26, 0) /* Before, none of them has a DRM name. */
  GstVideoFormat format;
  for (guint i = 0; (format = xpu_nth_read_format(i)); i++) {
    guint64 modifier;
    guint32 fourcc = gst_video_dma_drm_format_from_gst_format(format, &modifier);
    if (fourcc != DRM_FORMAT_INVALID && xpu_format_is_only_read(gst_video_format_get_info(format)))
      xpu_drm_formats_add(list, fourcc, modifier);
  }
#endif
  xpu_drm_formats_add(list, DRM_FORMAT_NV12, DRM_FORMAT_MOD_BROADCOM_SAND128);
}

gboolean xpu_format_is_in_columns(GstVideoFormat format, guint64 modifier)
{
  return format == GST_VIDEO_FORMAT_NV12 && modifier == DRM_FORMAT_MOD_BROADCOM_SAND128;
}

XpuSampleLayout xpu_sample_layout(const GstVideoFormatInfo *pixels)
{
  if (pixels->format < G_N_ELEMENTS(LAYOUTS) && LAYOUTS[pixels->format].step[0])
    return LAYOUTS[pixels->format];
  XpuSampleLayout layout = {.kind = XPU_SAMPLES_WHOLE, .shift = pixels->shift[0]};
  for (guint i = 0; i < pixels->n_components; i++) {
    /* GStreamer's table has P010's second chroma sample at 1, which is in the middle of the first. */
    layout.first[i] = xpu_round_up(pixels->poffset[i], xpu_div_up(pixels->bits, 8));
    layout.step[i] = pixels->pixel_stride[i];
  }
  return layout;
}

guint xpu_format_components(const GstVideoFormatInfo *pixels)
{
  return GST_VIDEO_FORMAT_INFO_HAS_ALPHA(pixels) ? pixels->n_components : MIN(pixels->n_components, 3);
}

/* The plane's last component, which takes the widest step. */
static guint component_of(const GstVideoFormatInfo *pixels, guint plane)
{
  guint found = 0;
  for (guint i = 0; i < pixels->n_components; i++)
    found = pixels->plane[i] == plane ? i : found;
  return found;
}

gint64 xpu_plane_row_bytes(const GstVideoFormatInfo *pixels, guint plane, int width)
{
  XpuSampleLayout layout = xpu_sample_layout(pixels);
  guint component = component_of(pixels, plane);
  gint64 length =
      (gint64)GST_VIDEO_FORMAT_INFO_SCALE_WIDTH(pixels, component, width) * layout.step[component];
  switch (layout.kind) {
  case XPU_SAMPLES_WHOLE: return length;
  case XPU_SAMPLES_IN_WORD: return length / 8;
  case XPU_SAMPLES_THREE_A_WORD: return 4 * xpu_div_up(length, 3);
  default: return xpu_div_up(10 * length, 8);
  }
}

gint64 xpu_plane_rows(const GstVideoFormatInfo *pixels, guint plane, int height)
{
  return GST_VIDEO_FORMAT_INFO_SCALE_HEIGHT(pixels, component_of(pixels, plane), height);
}

XpuGpuImage xpu_plane_image(const GstVideoFormatInfo *pixels, guint plane, int width, int height)
{
  /* A word of bit fields is fetched as four bytes, and put together again. */
  gboolean is_whole = xpu_sample_layout(pixels).kind == XPU_SAMPLES_WHOLE;
  int texel_bytes = (int)xpu_plane_row_bytes(pixels, plane, 1);
  g_assert(texel_bytes > 0);
  return (XpuGpuImage){texel_bytes, is_whole ? (int)xpu_div_up(pixels->bits, 8) : 1,
                       (int)(xpu_plane_row_bytes(pixels, plane, width) / texel_bytes),
                       (int)xpu_plane_rows(pixels, plane, height)};
}
