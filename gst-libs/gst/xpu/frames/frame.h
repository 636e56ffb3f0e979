/* Video frames as kernels see them. */
#pragma once

#include "base/orientation.h"
#include "runtime/buffer.h"

#include <gst/video/video.h>

/* Frames in these formats have 8- or 16-bit samples that each lie at a fixed step from the last. */
#define XPU_FRAME_FORMATS                                                                                    \
  "{ NV12, I420, P010_10LE, YUY2, RGBA, BGRA, ARGB, ABGR, RGBx, BGRx, xRGB, xBGR, RGB, BGR, GRAY8, "         \
  "NV21, YV12, UYVY, Y42B, Y444 }"

enum { XPU_MAX_PLANES = 3 };

/* All that is compiled into a kernel about a frame. It has no padding, so memcmp() compares it. */
typedef struct {
  GstVideoFormat pixels;
  GstVideoColorRange range;
  GstVideoColorMatrix matrix;
  GstVideoChromaSite chroma_site;
  gboolean is_scratch;   /* RGBA as four fp16, which never leaves the device */
  gboolean as_images;    /* the planes are textures */
  gboolean is_unaligned; /* an offset or stride is no multiple of 4 */
} XpuFrameFormat;

/* It holds no references. */
typedef struct {
  XpuFrameFormat format;
  XpuView planes[XPU_MAX_PLANES];
  guint32 offsets[XPU_MAX_PLANES], strides[XPU_MAX_PLANES]; /* in bytes, within each view */
  GstVideoRectangle visible;                                /* what the crop metadata leaves */
  XpuOrientation orientation; /* All else here is as it is stored: see upright.h. */
} XpuFrame;

static inline const GstVideoFormatInfo *xpu_frame_pixels(const XpuFrameFormat *format)
{
  return gst_video_format_get_info(format->pixels);
}

/* Of a frame in plain memory with GStreamer's usual layout. */
XpuFrameFormat xpu_frame_format(const GstVideoInfo *info);

/* The affine map from samples to red, green and blue from 0 to 1, and back. */
void xpu_frame_colour_matrix(const XpuFrameFormat *format, gboolean to_samples, double rows[3][4]);

/* The bytes that a plane's samples take in a row, and its rows. */
gint64 xpu_plane_row_bytes(const GstVideoFormatInfo *pixels, guint plane, int width);
gint64 xpu_plane_rows(const GstVideoFormatInfo *pixels, guint plane, int height);
/* A plane as a texture, but for where it lies. */
XpuGpuImage xpu_plane_image(const GstVideoFormatInfo *pixels, guint plane, int width, int height);

/* Says that a plane of @size bytes begins at @offset in @buffer. Fails when a kernel cannot address it. */
gboolean xpu_frame_set_plane(XpuFrame *frame, guint plane, XpuBuffer *buffer, gint64 offset, gint64 size,
                             gint64 stride, GError **error);

/* Lays out a frame of @format with rows of whole words, in *@buffer, which is replaced if it is too small. */
gboolean xpu_frame_init(XpuFrame *frame, const XpuFrameFormat *format, int width, int height,
                        XpuDevice *device, XpuPlace place, XpuBuffer **buffer, GError **error);

#define XPU_SCRATCH_FORMAT ((XpuFrameFormat){.pixels = GST_VIDEO_FORMAT_RGBA64_LE, .is_scratch = TRUE})
