/* Video frames as kernels see them. */
#pragma once

#include "base/orientation.h"
#include "frames/formats.h"
#include "frames/light.h"

enum { XPU_MAX_PLANES = 3 };

/* What a buffer holds: a whole picture, two fields that take turns in its rows, or one field. */
typedef enum { XPU_SCAN_PROGRESSIVE, XPU_SCAN_INTERLEAVED, XPU_SCAN_ONE_FIELD } XpuScan;
/* Each is the first of its lines. */
typedef enum { XPU_FIELD_TOP, XPU_FIELD_BOTTOM } XpuField;

/* All that is compiled into a kernel about a frame. It has no padding, so memcmp() compares it. */
typedef struct {
  GstVideoFormat pixels;
  GstVideoColorRange range;
  GstVideoColorMatrix matrix;
  GstVideoChromaSite chroma_site;
  gboolean is_scratch;   /* RGBA as four fp16, which never leaves the device */
  gboolean as_images;    /* the planes are textures */
  gboolean is_unaligned; /* an offset or stride is no multiple of 4 */
  gboolean in_columns;   /* see xpu_format_is_in_columns() */
  XpuScan scan;
  XpuLight light;   /* of the samples */
  XpuLight working; /* of the colours that kernels get and give, which is SDR unless it is changed */
} XpuFrameFormat;

/* Kernels see one field at a time, as a picture of the whole frame's size. */
typedef struct {
  XpuField first;        /* in time, or the one that the buffer holds */
  XpuField current;      /* what is read, but by a kernel that stores a field: that reads the same one */
  gboolean only_current; /* the other is not stored */
  guint32 chroma_rows;   /* of both fields */
} XpuFields;

/* It holds no references. */
typedef struct {
  XpuFrameFormat format;
  XpuView planes[XPU_MAX_PLANES];
  guint32 offsets[XPU_MAX_PLANES], strides[XPU_MAX_PLANES]; /* in bytes, within each view */
  GstVideoRectangle visible;                                /* what the crop metadata leaves */
  XpuFields fields;                                         /* unless it is progressive */
  XpuOrientation orientation; /* All else here is as it is stored: see upright.h. */
} XpuFrame;

static inline const GstVideoFormatInfo *xpu_frame_pixels(const XpuFrameFormat *format)
{
  return gst_video_format_get_info(format->pixels);
}

/* Then kernels find its samples byte by byte. */
static inline gboolean xpu_frame_is_only_read(const XpuFrameFormat *format)
{
  return format->in_columns || xpu_format_is_only_read(xpu_frame_pixels(format));
}

/* Of a frame in plain memory with GStreamer's usual layout. */
XpuFrameFormat xpu_frame_format(const GstVideoInfo *info);

/* The affine map from samples to red, green and blue from 0 to 1, and back. */
void xpu_frame_colour_matrix(const XpuFrameFormat *format, gboolean to_samples, double rows[3][4]);

/* Has a kernel that makes @output from @input work in HDR if both are that, so that no pixel is changed on
 * the way. Otherwise it works in SDR. */
void xpu_frame_match_light(XpuFrame *input, XpuFrame *output);

/* Says that a plane of @size bytes begins at @offset in @buffer. Fails when a kernel cannot address it. */
gboolean xpu_frame_set_plane(XpuFrame *frame, guint plane, XpuBuffer *buffer, gint64 offset, gint64 size,
                             gint64 stride, GError **error);

/* Gives a @frame planes of these @sizes and @strides, in *@buffer, which is replaced if it is too small. */
gboolean xpu_frame_allocate(XpuFrame *frame, const gint64 *sizes, const gint64 *strides, XpuDevice *device,
                            XpuPlace place, XpuBuffer **buffer, GError **error);
/* The same with rows of whole words, for a progressive frame in one of XPU_FRAME_FORMATS. */
gboolean xpu_frame_init(XpuFrame *frame, const XpuFrameFormat *format, int width, int height,
                        XpuDevice *device, XpuPlace place, XpuBuffer **buffer, GError **error);

#define XPU_SCRATCH_FORMAT ((XpuFrameFormat){.pixels = GST_VIDEO_FORMAT_RGBA64_LE, .is_scratch = TRUE})
