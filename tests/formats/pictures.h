/* Frames as numbers, by way of GStreamer's own packing and unpacking. */
#pragma once

#include "../check/elements.h"

/* Each pixel has Y, U, V or R, G, B, and then alpha. Black is 0 and white 1, whatever the range and the
 * depth, and U and V lie round 0. Subsampled chroma is repeated. */
typedef struct {
  int width, height;
  double (*pixels)[4];
} Picture;

Picture picture_new(int width, int height);
void picture_clear(Picture *picture);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Picture, picture_clear)

static inline double *picture_at(const Picture *picture, int x, int y)
{
  return picture->pixels[y * picture->width + x];
}

/* All of the frame, cropped or not. Of an alternate field, only its own lines. */
Picture unpack_frame(const GstVideoInfo *info, GstBuffer *buffer);
/* @flags are the buffer's. */
GstBuffer *pack_frame(const GstVideoInfo *info, const Picture *picture, guint flags);
/* What one step of a component's samples comes to in a Picture. */
double sample_step(const GstVideoInfo *info, int component);

GstVideoInfo parse_caps(const char *caps);
/* Takes @frame, and unpacks what comes of it. *@output is what the harness's caps then say. */
Picture push_frame(GstHarness *harness, GstBuffer *frame, GstVideoInfo *output);
#if HAS_TENSORS
/* An xpuinfer that gives back its model's input. */
#define SHOWS_INPUT "xpuinfer model-file=%s/identity.onnx decoder=none std=255"
/* Takes @frame, and gives that input. */
Picture push_to_model(GstHarness *harness, GstBuffer *frame);
#endif
