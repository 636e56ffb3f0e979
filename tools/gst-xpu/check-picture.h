/* The part of `check` that works on a picture. */
#pragma once

#include "tool.h"

#include "infer/inference.h"

/* The first frame of a picture or video file, as RGBA. */
GstSample *read_picture(const char *path, GError **error);
/* What the model is given for it. */
XpuTensor *preprocess_picture(GstSample *picture, const XpuInferenceSetup *setup, XpuType type,
                              XpuDevice *device, GError **error);
/* What xpujson writes for it, behind an xpuinfer with these @properties: names and values in turn. */
JsonObject *decode_picture(GstSample *picture, const char *const *properties, GError **error);
/* A line that xpujson gave. */
JsonObject *parse_line(GstSample *sample, GError **error);
