/* The pixel formats that kernels know, and where their samples lie. */
#pragma once

#include "runtime/buffer.h"

#include <gst/video/video.h>

#if GST_CHECK_VERSION(1, 26, 0)
#define XPU_FORMATS_OF_1_26 ", GRAY10_LE16, Y216_LE, Y416_LE"
#else
#define XPU_FORMATS_OF_1_26 ""
#endif
#if GST_CHECK_VERSION(1, 28, 0)
#define XPU_FORMATS_OF_1_28 ", BGR10x2_LE, RGB10x2_LE"
#define XPU_READ_ONLY_FORMATS_OF_1_28 ", NV16_10LE40"
#else
#define XPU_FORMATS_OF_1_28 ""
#define XPU_READ_ONLY_FORMATS_OF_1_28 ""
#endif

#define XPU_WRITTEN_FORMAT_NAMES                                                                             \
  "NV12, I420, P010_10LE, YUY2, RGBA, BGRA, ARGB, ABGR, RGBx, BGRx, xRGB, xBGR, RGB, BGR, GRAY8, "           \
  "NV21, YV12, UYVY, Y42B, Y444, NV16, NV61, NV24, YVYU, VUYA, AYUV, GBR, RGBP, BGRP, "                      \
  "I420_10LE, I422_10LE, Y444_10LE, GBR_10LE, Y210, Y410, BGR10A2_LE, RGB10A2_LE, "                          \
  "P012_LE, I420_12LE, I422_12LE, Y444_12LE, GBR_12LE, Y212_LE, Y412_LE, "                                   \
  "P016_LE, Y444_16LE, GBR_16LE, RGBA64_LE, RGBA64_BE, ARGB64, GRAY16_LE, GRAY16_BE" XPU_FORMATS_OF_1_26     \
      XPU_FORMATS_OF_1_28

/* Those that are read and written. Their planes are rows of pixels that each take whole bytes. */
#define XPU_FRAME_FORMATS "{ " XPU_WRITTEN_FORMAT_NAMES " }"
/* Those, and then the ones that are only read: they are tiled, or their pixels share bytes. */
#define XPU_READ_FORMATS                                                                                     \
  "{ " XPU_WRITTEN_FORMAT_NAMES ", NV12_4L4, NV12_16L32S, NV12_32L32, NV12_64Z32, NV12_8L128, "              \
  "NV12_10LE40, NV12_10LE40_4L4, NV12_10BE_8L128, MT2110T, MT2110R, NV12_10LE32, NV16_10LE32, "              \
  "GRAY10_LE32, v210" XPU_READ_ONLY_FORMATS_OF_1_28 " }"

/* One of XPU_FRAME_FORMATS, or GST_VIDEO_FORMAT_UNKNOWN after the last. */
GstVideoFormat xpu_nth_frame_format(guint index);
/* The same for XPU_READ_FORMATS. */
GstVideoFormat xpu_nth_read_format(guint index);
gboolean xpu_format_is_read(GstVideoFormat format);
/* For one that is read. */
gboolean xpu_format_is_only_read(const GstVideoFormatInfo *pixels);
/* Sets the format in caps' @fields to XPU_FRAME_FORMATS. */
void xpu_formats_keep_written(GstStructure *fields);

/* The pixel format of a drm-format, or GST_VIDEO_FORMAT_UNKNOWN. Where GStreamer has a format for the
 * modifier's tiles, it is that one. */
GstVideoFormat xpu_drm_format_pixels(const char *drm_format);
/* Appends a drm-format to a @list. */
void xpu_drm_formats_add(GValue *list, guint32 fourcc, guint64 modifier);
/* Appends to a @list the drm-formats that are only read. Such a dma-buf is imported as a
 * buffer whatever its modifier, since kernels find its samples themselves. */
void xpu_drm_formats_add_read_only(GValue *list);

/* The Raspberry Pi's HEVC decoder cuts NV12 into columns, which follow each other in memory. GStreamer has
 * only a drm-format for that, and gives the rows from one column to the next as the stride. */
enum { XPU_COLUMN_BYTES = 128 };
gboolean xpu_format_is_in_columns(GstVideoFormat format, guint64 modifier);

typedef enum {
  XPU_SAMPLES_WHOLE,        /* each in one byte or two */
  XPU_SAMPLES_IN_WORD,      /* a pixel's are the bit fields of a word */
  XPU_SAMPLES_THREE_A_WORD, /* this and the rest have 10 bits */
  XPU_SAMPLES_RUN_ON,       /* with no gaps, the low bits first */
  XPU_SAMPLES_RUN_ON_BE,    /* the same, the high bits first */
  XPU_SAMPLES_SPLIT_TILED,  /* MediaTek's two, which keep the low 2 bits apart from the others */
  XPU_SAMPLES_SPLIT_RASTER,
} XpuSampleKind;

/* Sample x of a component is at first + x * step in its row. That counts bytes for whole samples, bits for
 * those in a word, and else samples. */
typedef struct {
  XpuSampleKind kind;
  guint first[GST_VIDEO_MAX_COMPONENTS], step[GST_VIDEO_MAX_COMPONENTS];
  guint shift;            /* the unused bits below a whole sample */
  gboolean is_big_endian; /* of a whole sample */
} XpuSampleLayout;

XpuSampleLayout xpu_sample_layout(const GstVideoFormatInfo *pixels);
/* Without a fourth one that is only padding. */
guint xpu_format_components(const GstVideoFormatInfo *pixels);

/* The bytes that a plane's samples take in a row, and its rows. */
gint64 xpu_plane_row_bytes(const GstVideoFormatInfo *pixels, guint plane, int width);
gint64 xpu_plane_rows(const GstVideoFormatInfo *pixels, guint plane, int height);
/* A plane of one of XPU_FRAME_FORMATS as a texture, but for where it lies. */
XpuGpuImage xpu_plane_image(const GstVideoFormatInfo *pixels, guint plane, int width, int height);
