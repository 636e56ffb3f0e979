/* Works out how to feed a model and read it, from the model itself and the user's options. */
#pragma once

#include "decoders/normalisation.h"
#include "decoders/tensors.h"
#include "model/inputs.h"

/* What the options came to. */
typedef struct {
  XpuModel *model;
  const XpuDecoder *decoder;
  XpuPreprocessing preprocessing;
  XpuShape shape; /* of the input */
  gint64 width, height, channels;
  XpuBasis basis;      /* of the mean and std */
  const char *warning; /* of what was assumed, or NULL */
} XpuInferenceSetup;

typedef struct {
  XpuInferenceSetup setup; /* all but its model */
  XpuInputs inputs;
  XpuHead head;
  GArray *labels;          /* with a decoder; or the alphabet, in which the blank is 0 */
  XpuTensorGroup *tensors; /* with none */
  char *warning;           /* that the setup points to */
} XpuDescription;

/* Specialises @network for one picture. @description starts as zeros, and needs clearing after a failure too.
 */
gboolean xpu_describe_model(XpuNetwork *network, const XpuInferenceOptions *options,
                            XpuDescription *description, GError **error);
void xpu_description_clear(XpuDescription *description);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(XpuDescription, xpu_description_clear)
