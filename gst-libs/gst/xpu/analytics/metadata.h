/* Keeping a frame's metadata with it, from one buffer to another. */
#pragma once

#include <gst/analytics/analytics.h>
#include <gst/video/video.h>

/* As gst_buffer_make_writable(), which in GStreamer 1.26 leaves tensor metadata behind. */
GstBuffer *xpu_metadata_make_writable(GstBuffer *buffer);

/* Gives @to all the metadata of @from that does not describe its memory, scaled from one size to the other.
 */
void xpu_metadata_carry(GstBuffer *to, const GstVideoInfo *to_info, GstBuffer *from,
                        const GstVideoInfo *from_info);

/* GStreamer has tensor and segmentation metadata from 1.26. */
#define XPU_HAS_TENSOR_META GST_CHECK_VERSION(1, 26, 0)
#define XPU_HAS_ORIENTED_BOXES GST_CHECK_VERSION(1, 26, 0)
#if XPU_HAS_TENSOR_META
/* Takes @tensors. An earlier model's stay on the buffer. */
void xpu_metadata_add_tensors(GstBuffer *buffer, guint count, GstTensor **tensors);
#endif
