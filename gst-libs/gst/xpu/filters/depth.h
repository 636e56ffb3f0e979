/* Shows a model's depth map in colours, in a range that follows the scene. */
#pragma once

#include "filters/picture.h"

/* From the frame "input" to "output". */
gboolean xpu_depth_effect_add(XpuFilterBuilder *builder, const XpuInferenceOptions *model,
                              XpuInferenceSetup *setup, GError **error);
