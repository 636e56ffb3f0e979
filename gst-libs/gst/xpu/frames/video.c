#include "frames/video.h"

#include "base/error.h"
#include "base/maxima.h"
#include "frames/memory-type.h"

/* A format that is only read cannot be a texture. Where it is tiled, it stands for the caps' modifier. */
static gboolean settle_modifier(XpuVideo *video, GError **error)
{
  const GstVideoFormatInfo *pixels = video->info.finfo;
  if (!video->as_images || !xpu_format_is_only_read(pixels))
    return TRUE;
  if (video->modifier && !GST_VIDEO_FORMAT_INFO_IS_TILED(pixels))
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                    "%s cannot be read with the modifier 0x%016" G_GINT64_MODIFIER "x", pixels->name,
                    video->modifier);
  video->modifier = 0;
  video->as_images = FALSE;
  return TRUE;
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
  if (video->info.interlace_mode == GST_VIDEO_INTERLACE_MODE_FIELDS)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                    "interlace-mode=fields is not supported. Give interleaved frames or alternate fields.");
  if (!xpu_format_is_read(video->info.finfo->format))
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "the format %s is not one of " XPU_READ_FORMATS,
                    video->info.finfo->name);
  video->light = xpu_light_from_colorimetry(&video->info.colorimetry);
  xpu_light_read_peak(&video->light, caps);
  return settle_modifier(video, error);
}

gboolean xpu_caps_is_alternate(const GstCaps *caps, guint index)
{
  const GstCapsFeatures *features = gst_caps_get_features(caps, index);
  return !gst_caps_features_is_any(features) &&
         gst_caps_features_contains(features, GST_CAPS_FEATURE_FORMAT_INTERLACED);
}

void xpu_caps_set_alternate(GstCaps *caps, guint index)
{
  GstCapsFeatures *features = gst_caps_features_copy(gst_caps_get_features(caps, index));
  /* With another feature, system memory goes without saying. */
  gst_caps_features_remove(features, GST_CAPS_FEATURE_MEMORY_SYSTEM_MEMORY);
  gst_caps_features_add(features, GST_CAPS_FEATURE_FORMAT_INTERLACED);
  gst_caps_set_features(caps, index, features);
  gst_structure_set(gst_caps_get_structure(caps, index), "interlace-mode", G_TYPE_STRING, "alternate", NULL);
}

void xpu_caps_add_alternate(GstCaps *caps)
{
  GstCaps *more = gst_caps_copy(caps);
  for (guint i = 0; i < gst_caps_get_size(more); i++)
    xpu_caps_set_alternate(more, i);
  gst_caps_append(caps, more);
}

XpuScan xpu_video_usual_scan(const GstVideoInfo *info)
{
  if (info->interlace_mode == GST_VIDEO_INTERLACE_MODE_ALTERNATE)
    return XPU_SCAN_ONE_FIELD;
  return info->interlace_mode == GST_VIDEO_INTERLACE_MODE_INTERLEAVED ? XPU_SCAN_INTERLEAVED
                                                                      : XPU_SCAN_PROGRESSIVE;
}

XpuFrame xpu_video_expected_frame(const XpuVideo *video, gboolean is_written)
{
  XpuFrameFormat format = xpu_frame_format(&video->info);
  format.as_images = !is_written && video->as_images;
  format.scan = xpu_video_usual_scan(&video->info);
  format.light = video->light;
  return (XpuFrame){.format = format, .visible = {.w = video->info.width, .h = video->info.height}};
}
