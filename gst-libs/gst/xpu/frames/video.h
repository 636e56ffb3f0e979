/* What fixed caps say of the frames. */
#pragma once

#include "frames/frame.h"

typedef struct XpuMemoryType XpuMemoryType;

/* The strides in @info hold only for a linear frame that has no video metadata. */
typedef struct {
  GstVideoInfo info;
  const XpuMemoryType *memory; /* that the caps name, which does not promise what each buffer has */
  guint64 modifier;            /* DRM's, which is 0 for a linear frame and for a tiled pixel format */
  gboolean as_images;          /* it is read as textures, and not as a buffer */
  XpuLight light;
} XpuVideo;

/* For caps that name this type of @memory. xpu_video_from_caps() finds the type too. */
gboolean xpu_video_parse(XpuVideo *video, const XpuMemoryType *memory, const GstCaps *caps, GError **error);
/* What kernels will see, but for its memory, unless that turns out to be unusual. */
XpuFrame xpu_video_expected_frame(const XpuVideo *video, gboolean is_written);
/* Alternate fields, one in each buffer, have a caps feature. This appends each structure again, with that. */
void xpu_caps_add_alternate(GstCaps *caps);
/* Gives a structure that feature. */
void xpu_caps_set_alternate(GstCaps *caps, guint index);
gboolean xpu_caps_is_alternate(const GstCaps *caps, guint index);

/* That of frames with no flags. */
XpuScan xpu_video_usual_scan(const GstVideoInfo *info);
