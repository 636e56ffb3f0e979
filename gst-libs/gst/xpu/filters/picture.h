/* Models that work on a frame of a recipe. */
#pragma once

#include "decoders/description.h"
#include "filters/filter-builder.h"

/* Strings may be NULL. Of @model, only what says how to feed it counts. */
typedef struct {
  XpuInferenceOptions model;
  char *output_mean, *output_std;
} XpuPictureOptions;

void xpu_picture_options_clear(XpuPictureOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(XpuPictureOptions, xpu_picture_options_clear)

/* Whether the file is a model that takes a picture. */
gboolean xpu_picture_check(const XpuPictureOptions *options, GError **error);

/* Each fills in @setup, whose model lasts as long as the recipe.
 *
 * This makes the frame @to, at the resolution of @from times the model's own scale. A model of a fixed size
 * is specialised anew if that works, and else run in overlapping tiles. One that looks at the whole picture
 * at once cannot be tiled, so it gets the frame resized. */
gboolean xpu_picture_add_filter(XpuFilterBuilder *builder, const XpuPictureOptions *options, const char *from,
                                const char *to, XpuInferenceSetup *setup, GError **error);
/* Makes the grey frame @to, of the model's own resolution. */
gboolean xpu_picture_add_matte(XpuFilterBuilder *builder, const XpuPictureOptions *options, const char *from,
                               const char *to, XpuInferenceSetup *setup, GError **error);
/* Any model: @names are its inputs, of which pictures may be frames, and then buffers for its outputs. */
gboolean xpu_picture_add_tensors(XpuFilterBuilder *builder, const XpuPictureOptions *options,
                                 const char *const *names, GError **error);
