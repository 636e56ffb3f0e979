/* How pixels become a model's input, and how its output becomes pixels, where the user has not said. */
#pragma once

#include "decoders/normalisation.h"
#include "filters/picture-output.h"
#include "model/output-range.h"

typedef struct {
  /* From the caller: */
  const XpuInferenceOptions *options;
  gboolean is_matte;
  gboolean is_map; /* whose range the caller finds, unless it is set */
  guint output;
  gint64 input_channels, output_channels;
  XpuPreprocessing *input; /* with the usual mean and std */

  XpuActivation activation; /* that the output still needs */
  XpuPreprocessing pixels;  /* only the mean and std, which come after that */

  XpuBasis basis; /* of the input */
  XpuBounds bounds;
  gboolean ends_in_layer;
  const char *assumption; /* why the output's range is a guess, or NULL */
} XpuPictureRange;

/* While @network is specialised, and not yet compiled. */
gboolean xpu_picture_range_study(XpuPictureRange *range, const XpuNetwork *network, GError **error);
/* After that. It runs the @model once if the graph left the question open, and adds a line to @warnings if
 * anything was guessed. */
gboolean xpu_picture_range_settle(XpuPictureRange *range, const XpuNetwork *network, XpuModel *model,
                                  GString *warnings, GError **error);
