#include "frames/video.h"

#include "base/error.h"
#include "base/maxima.h"
#include "frames/memory-type.h"

static const GValue *list_formats(void)
{
  static GstStaticCaps all = GST_STATIC_CAPS("video/x-raw, format=" XPU_FRAME_FORMATS);
  g_autoptr(GstCaps) caps = gst_static_caps_get(&all);
  return gst_structure_get_value(gst_caps_get_structure(caps, 0), "format");
}

GstVideoFormat xpu_nth_frame_format(guint index)
{
  return index < gst_value_list_get_size(list_formats())
             ? gst_video_format_from_string(
                   g_value_get_string(gst_value_list_get_value(list_formats(), index)))
             : GST_VIDEO_FORMAT_UNKNOWN;
}

static gboolean is_supported(GstVideoFormat format)
{
  for (guint i = 0; xpu_nth_frame_format(i); i++)
    if (xpu_nth_frame_format(i) == format)
      return TRUE;
  return FALSE;
}

GstVideoFormat xpu_drm_format_pixels(const char *drm_format)
{
  return drm_format
             ? gst_video_dma_drm_fourcc_to_format(gst_video_dma_drm_fourcc_from_string(drm_format, NULL))
             : GST_VIDEO_FORMAT_UNKNOWN;
}

gboolean xpu_video_parse(XpuVideo *video, const XpuMemoryType *memory, const GstCaps *caps, GError **error)
{
  if (!gst_caps_is_fixed(caps))
    return xpu_fail(error, XPU_ERROR_INVALID, "the caps are not fixed");
  g_autoptr(GstCaps) plain = gst_caps_copy(caps);
  GstStructure *fields = gst_caps_get_structure(plain, 0);
  *video = (XpuVideo){.memory = memory};
  if (memory->read_caps && !memory->read_caps(video, fields, error))
    return FALSE;
  if (!gst_structure_has_name(fields, "video/x-raw") || !gst_video_info_from_caps(&video->info, plain))
    return xpu_fail(error, XPU_ERROR_INVALID, "the caps do not describe a video format");
  if (MIN(video->info.width, video->info.height) < 1 ||
      MAX(video->info.width, video->info.height) > XPU_MAX_FRAME_SIDE)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "a frame cannot be %dx%d: the limit is %d a side",
                    video->info.width, video->info.height, XPU_MAX_FRAME_SIDE);
  return is_supported(video->info.finfo->format) ||
         xpu_fail(error, XPU_ERROR_UNSUPPORTED, "the format %s is not one of " XPU_FRAME_FORMATS,
                  video->info.finfo->name);
}

XpuFrame xpu_video_expected_frame(const XpuVideo *video, gboolean is_written)
{
  XpuFrameFormat format = xpu_frame_format(&video->info);
  format.as_images = !is_written && video->as_images;
  return (XpuFrame){.format = format, .visible = {.w = video->info.width, .h = video->info.height}};
}
