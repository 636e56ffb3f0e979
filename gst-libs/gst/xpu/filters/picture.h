/* Models that work on a frame of a recipe. Of their options, only those for the input and the output count.
 */
#pragma once

#include "decoders/description.h"
#include "filters/filter-builder.h"
#include "filters/picture-output.h"

/* Whether the file is a model that takes a picture. */
gboolean xpu_picture_check(const XpuInferenceOptions *options, gboolean is_matte, GError **error);

/* Each fills in @setup, whose model lasts as long as the recipe.
 *
 * This makes the frame @to, at the resolution of @from times the model's own scale. A model of a fixed size
 * is specialised anew if that works, and else run in overlapping tiles. One that looks at the whole picture
 * at once cannot be tiled, so it gets the frame resized. */
gboolean xpu_picture_add_filter(XpuFilterBuilder *builder, const XpuInferenceOptions *options,
                                const char *from, const char *to, XpuInferenceSetup *setup, GError **error);
/* Makes the grey frame @to, of the model's own resolution. */
gboolean xpu_picture_add_matte(XpuFilterBuilder *builder, const XpuInferenceOptions *options,
                               const char *from, const char *to, XpuInferenceSetup *setup, GError **error);

/* An output of one channel, as the model gave it. */
typedef struct {
  const char *values; /* the buffer */
  XpuPictureLayout layout;
  gboolean is_float;
  double frame[4]; /* its corner and size in the map */
  double range[2]; /* the values that output-mean and output-std make black and white */
} XpuPictureMap;

gboolean xpu_picture_add_map(XpuFilterBuilder *builder, const XpuInferenceOptions *options, const char *from,
                             XpuPictureMap *map, XpuInferenceSetup *setup, GError **error);

/* Any model: @names are its inputs, of which pictures may be frames, and then buffers for its outputs. */
gboolean xpu_picture_add_tensors(XpuFilterBuilder *builder, const XpuInferenceOptions *options,
                                 const char *const *names, GError **error);
