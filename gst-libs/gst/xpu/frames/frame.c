#include "frames/frame.h"

#include "base/error.h"
#include "base/numbers.h"

XpuFrameFormat xpu_frame_format(const GstVideoInfo *info)
{
  gboolean is_yuv = GST_VIDEO_INFO_IS_YUV(info);
  GstVideoColorRange range = info->colorimetry.range;
  if (range == GST_VIDEO_COLOR_RANGE_UNKNOWN)
    range = is_yuv ? GST_VIDEO_COLOR_RANGE_16_235 : GST_VIDEO_COLOR_RANGE_0_255;
  return (XpuFrameFormat){.pixels = info->finfo->format,
                          .range = range,
                          .matrix = is_yuv ? info->colorimetry.matrix : GST_VIDEO_COLOR_MATRIX_UNKNOWN,
                          .chroma_site = is_yuv ? info->chroma_site : GST_VIDEO_CHROMA_SITE_UNKNOWN,
                          .light = xpu_light_from_colorimetry(&info->colorimetry)};
}

void xpu_frame_colour_matrix(const XpuFrameFormat *format, gboolean to_samples, double rows[3][4])
{
  const GstVideoFormatInfo *pixels = xpu_frame_pixels(format);
  double kr = 0.299, kb = 0.114; /* BT.601, where the caps name no matrix */
  int offsets[GST_VIDEO_MAX_COMPONENTS] = {0}, ranges[GST_VIDEO_MAX_COMPONENTS] = {1, 1, 1};
  if (!format->is_scratch)
    gst_video_color_range_offsets(format->range, pixels, offsets, ranges);
  gst_video_color_matrix_get_Kr_Kb(format->matrix, &kr, &kb);
  double kg = 1 - kr - kb;
  const double from_yuv[3][3] = {
      {1, 0, 2 * (1 - kr)}, {1, -2 * kb * (1 - kb) / kg, -2 * kr * (1 - kr) / kg}, {1, 2 * (1 - kb), 0}};
  const double to_yuv[3][3] = {{kr, kg, kb},
                               {-kr / (2 - 2 * kb), -kg / (2 - 2 * kb), 0.5},
                               {0.5, -kg / (2 - 2 * kr), -kb / (2 - 2 * kr)}};
  gboolean is_rgb = GST_VIDEO_FORMAT_INFO_IS_RGB(pixels) != 0;
  memset(rows, 0, 3 * sizeof *rows);
  for (guint sample = 0; sample < MIN(pixels->n_components, 3); sample++)
    for (guint colour = 0; colour < 3; colour++) {
      double weight = is_rgb       ? sample == colour
                      : to_samples ? to_yuv[sample][colour]
                                   : from_yuv[colour][sample];
      if (to_samples) {
        rows[sample][colour] = weight * ranges[sample];
        rows[sample][3] = offsets[sample];
      } else {
        rows[colour][sample] = weight / ranges[sample];
        rows[colour][3] -= rows[colour][sample] * offsets[sample];
      }
    }
}

void xpu_frame_match_light(XpuFrame *input, XpuFrame *output)
{
  /* SDR is not converted to other SDR, so HDR is mapped straight to the primaries that are stored. */
  gboolean keeps = !input->format.light.curve || output->format.light.curve;
  input->format.working = output->format.working = keeps ? input->format.light : output->format.light;
}

gboolean xpu_frame_set_plane(XpuFrame *frame, guint plane, XpuBuffer *buffer, gint64 offset, gint64 size,
                             gint64 stride, GError **error)
{
  const XpuLimits *limits = &xpu_device_info(buffer->device)->limits;
  gint64 start = offset - offset % MAX(limits->binding_alignment, 4), end = xpu_round_up(offset + size, 4);
  gint64 limit = MIN(limits->max_binding_bytes, G_MAXINT32);
  if (end > buffer->size)
    return xpu_fail(error, XPU_ERROR_INVALID, "a frame's plane ends beyond its memory");
  if (end - start > limit)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                    "a frame of %dx%d is larger than the %" G_GINT64_FORMAT
                    " MiB that the device addresses in one buffer",
                    frame->visible.w, frame->visible.h, limit >> 20);
  frame->planes[plane] = (XpuView){buffer, start, end - start};
  frame->offsets[plane] = offset - start;
  frame->strides[plane] = stride;
  /* A format that is only read is read byte by byte anyway. */
  frame->format.is_unaligned |=
      (offset % 4 != 0 || stride % 4 != 0) && !xpu_format_is_only_read(xpu_frame_pixels(&frame->format));
  return TRUE;
}

gboolean xpu_frame_allocate(XpuFrame *frame, const gint64 *sizes, const gint64 *strides, XpuDevice *device,
                            XpuPlace place, XpuBuffer **buffer, GError **error)
{
  guint n_planes = xpu_frame_pixels(&frame->format)->n_planes;
  gint64 offsets[XPU_MAX_PLANES + 1] = {0};
  frame->format.as_images = frame->format.is_unaligned = FALSE;
  for (guint i = 0; i < n_planes; i++)
    offsets[i + 1] = offsets[i] + xpu_round_up(sizes[i], xpu_pool_alignment(device->pool));
  if (!xpu_buffer_reserve(buffer, device, offsets[n_planes], place, error))
    return FALSE;
  for (guint i = 0; i < n_planes; i++)
    if (!xpu_frame_set_plane(frame, i, *buffer, offsets[i], sizes[i], strides[i], error))
      return FALSE;
  return TRUE;
}

gboolean xpu_frame_init(XpuFrame *frame, const XpuFrameFormat *format, int width, int height,
                        XpuDevice *device, XpuPlace place, XpuBuffer **buffer, GError **error)
{
  const GstVideoFormatInfo *pixels = xpu_frame_pixels(format);
  gint64 sizes[XPU_MAX_PLANES] = {0}, strides[XPU_MAX_PLANES] = {0};
  *frame = (XpuFrame){*format, .visible = {0, 0, width, height}};
  for (guint i = 0; i < pixels->n_planes; i++) {
    strides[i] = xpu_round_up(xpu_plane_row_bytes(pixels, i, width), 4);
    sizes[i] = strides[i] * xpu_plane_rows(pixels, i, height);
  }
  return xpu_frame_allocate(frame, sizes, strides, device, place, buffer, error);
}
