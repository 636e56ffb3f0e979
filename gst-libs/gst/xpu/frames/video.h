/* What fixed caps say of the frames. */
#pragma once

#include "frames/frame.h"

typedef struct XpuMemoryType XpuMemoryType;

/* The strides in @info hold only for a linear frame that has no video metadata. */
typedef struct {
  GstVideoInfo info;
  const XpuMemoryType *memory; /* that the caps name, which does not promise what each buffer has */
  guint64 modifier;            /* DRM's, which is 0 for a linear frame */
  gboolean as_images;          /* it is read as textures, and not as a buffer */
} XpuVideo;

/* For caps that name this type of @memory. xpu_video_from_caps() finds the type too. */
gboolean xpu_video_parse(XpuVideo *video, const XpuMemoryType *memory, const GstCaps *caps, GError **error);
/* What kernels will see, but for its memory, unless that turns out to be unusual. */
XpuFrame xpu_video_expected_frame(const XpuVideo *video, gboolean is_written);

/* One of XPU_FRAME_FORMATS, or GST_VIDEO_FORMAT_UNKNOWN after the last. */
GstVideoFormat xpu_nth_frame_format(guint index);
/* The pixel format of a drm-format, or GST_VIDEO_FORMAT_UNKNOWN. */
GstVideoFormat xpu_drm_format_pixels(const char *drm_format);
