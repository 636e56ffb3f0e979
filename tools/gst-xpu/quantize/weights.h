/* A layer's weights as symmetric int8, with a scale for each output channel, and its bias as int32. */
#pragma once

#include "placement.h"

/* The two for the bias are NULL when it has none. */
typedef struct {
  XpuTensor *weights, *weight_scales, *bias, *bias_scales;
} IntegerWeights;

IntegerWeights quantise_weights(const Unit *unit);
void integer_weights_clear(IntegerWeights *weights);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(IntegerWeights, integer_weights_clear)
