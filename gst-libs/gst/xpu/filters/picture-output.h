/* Which of a model's outputs is a picture, and where its pixels are. */
#pragma once

#include "model/inputs.h"

/* Where the pixels of an output are, in its row-major elements. */
typedef struct {
  gint64 width, height, channels;
  gint64 x_stride, y_stride, channel_stride;
} XpuPictureLayout;

/* The first output, other than state, that is a picture of 1 or 3 channels, or a @matte of 1 or 2. */
gboolean xpu_picture_output_find(const XpuNetwork *network, const XpuInputs *inputs, gboolean matte,
                                 guint *output, XpuPictureLayout *layout, GError **error);
