/* Writes a placement out as QuantizeLinear and DequantizeLinear operations. */
#pragma once

#include "placement.h"

/* The placement's draft outlives the result. */
Draft *write_qdq(const Placement *placement);

/* The same for trials, with an input that has a bool for each signal and is named in @switches. What a switch
 * governs is rounded only while it is true. */
Draft *write_switched_qdq(const Placement *placement, const char **switches);
/* The signal whose switch governs this one. A layer's weights go with its output. */
Signal *signal_governor(Signal *signal);
