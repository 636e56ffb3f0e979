/* What a network itself shows of the numbers that it expects for pixels. */
#pragma once

#include "model/network.h"
#include "model/preprocessing.h"

/* The convention that follows from what the specialised graph does to its picture before the first layer:
 * dividing by 255, taking away a mean, or quantising. NULL when it does nothing that tells. */
const XpuConvention *xpu_input_range_of_graph(const XpuNetwork *network);

typedef enum { XPU_WEIGHTS_UNCLEAR, XPU_WEIGHTS_RAW, XPU_WEIGHTS_NORMALISED } XpuWeightsVerdict;

/* Training leaves the first layer's results, after its batch normalisation, about as large as 1. So their
 * size for raw pixels tells whether it was trained on those. It does not tell one normalisation from another.
 */
XpuWeightsVerdict xpu_input_range_of_weights(const XpuNetwork *network);
