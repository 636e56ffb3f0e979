/* For `check`: the commonest fault of other tools' int8 models. They give scores from 0 to 1 one quantiser
 * with boxes in pixels, whose steps are too large for any score. */
#pragma once

#include "model/network.h"

/* Fails when a quantiser of the specialised @network rounds every score to 0, and warns when one leaves only
 * a few values. */
gboolean check_quantised_scores(const XpuNetwork *network, GError **error);
