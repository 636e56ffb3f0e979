/* A model's outputs as tensor metadata, named and placed as upstream's decoders expect them. */
#pragma once

#include "base/affine.h"
#include "decoders/options.h"

#include <gst/video/video.h>

typedef struct XpuTensorGroup XpuTensorGroup;

/* For the @count outputs that are the model's own. */
XpuTensorGroup *xpu_tensor_group_new(const XpuNetwork *network, const XpuNetworkOutput *outputs, guint count,
                                     const XpuInferenceOptions *options, GError **error);
void xpu_tensor_group_free(XpuTensorGroup *group);

/* Adds a GstTensor for each to @tensors. @results are the outputs of @model one after another, and @to_frame
 * takes its input's pixels to those of a frame of @size, without turning them. Returns FALSE when there is a
 * NaN among them. */
gboolean xpu_tensor_group_read(const XpuTensorGroup *group, const XpuModel *model, const char *results,
                               const XpuAffine *to_frame, const GstVideoRectangle *size, GPtrArray *tensors);

/* Adds the group to the "tensors" field of writable @caps, if it has an id and GStreamer is 1.28 or later. */
void xpu_tensor_group_extend_caps(const XpuTensorGroup *group, GstCaps *caps);
/* For a frame that is skipped. GStreamer's face decoder takes one with no tensors as an error, so it gets
 * zeros. */
void xpu_tensor_group_attach_blank(const XpuTensorGroup *group, const XpuModel *model, GstBuffer *frame);
