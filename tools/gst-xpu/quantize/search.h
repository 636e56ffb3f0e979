#pragma once

#include "judge.h"
#include "placement.h"

/* Keeps the sensitive layers of a calibrated @placement in floats: as few as let the results on the @frames
 * agree to the share @goal, or else those with which they agreed best. */
gboolean keep_sensitive_layers(Placement *placement, const Original *original, const GPtrArray *frames,
                               double goal, GError **error);
