/* The rewrites that come before quantising. The model computes the same after each. */
#pragma once

#include "runner.h"

/* Has a model of fp16 compute in fp32, which is what quantisers take. Its inputs and outputs keep their
 * types.
 */
gboolean widen_halves(Draft *draft, GError **error);
/* Brings an older model to opset 13, the first that has a scale for each channel. */
gboolean raise_opset(Draft *draft, const Feed *feed, GError **error);
/* Folds the batch normalisations, and the constant factors and terms, that follow a layer into its weights.
 */
gboolean fold_into_layers(Draft *draft, const Feed *feed, GError **error);
