#pragma once

#include "placement.h"

/* Gives each signal that may be quantised its own quantiser, from what it holds on the @frames. One that is
 * not always finite is kept in floats. */
gboolean calibrate(Placement *placement, const Feed *feed, const GPtrArray *frames, GError **error);
