/* From a model's matte to one that is steady and follows the subject's edge. */
#pragma once

#include "filters/picture.h"

typedef struct {
  gboolean smooths, refines;
} XpuMatteOptions;

/* The names of frames, which all have the model's resolution. */
typedef struct {
  const char *alpha;
  const char *subject, *surroundings; /* the colours on each side of its edge, or NULL if it is not refined */
} XpuMatte;

/* Of the frame "input". */
gboolean xpu_matte_add(XpuFilterBuilder *builder, const XpuInferenceOptions *model,
                       const XpuMatteOptions *options, XpuMatte *matte, XpuInferenceSetup *setup,
                       GError **error);
