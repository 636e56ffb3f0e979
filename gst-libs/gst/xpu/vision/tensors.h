/* A model's outputs as tensor metadata, named and placed as upstream's decoders expect them. */
#pragma once

#include "vision/options.h"

typedef struct XpuTensorGroup XpuTensorGroup;

/* For the @count outputs that are the model's own. */
XpuTensorGroup *xpu_tensor_group_new(const XpuNetwork *network, const XpuNetworkOutput *outputs, guint count,
                                     const XpuInferenceOptions *options, GError **error);
void xpu_tensor_group_free(XpuTensorGroup *group);

/* @results are the outputs of @model one after another, for a frame of @size that went to @placement. Returns
 * FALSE when there is a NaN among them. */
gboolean xpu_tensor_group_attach(const XpuTensorGroup *group, const XpuModel *model, const char *results,
                                 const XpuPlacement *placement, const GstVideoRectangle *size,
                                 GstBuffer *frame);

/* Adds the group to the "tensors" field of writable @caps, if it has an id and GStreamer is 1.28 or later. */
void xpu_tensor_group_extend_caps(const XpuTensorGroup *group, GstCaps *caps);
/* For a frame that is skipped. GStreamer's face decoder takes one with no tensors as an error, so it gets
 * zeros. */
void xpu_tensor_group_attach_blank(const XpuTensorGroup *group, const XpuModel *model, GstBuffer *frame);
