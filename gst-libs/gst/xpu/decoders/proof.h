/* What the numbers of a running model show: the units of its boxes, or that it is being read wrongly. */
#pragma once

#include "decoders/decoding.h"

/* Fails when @header proves the head wrong. Settles the units of the boxes, if they are still open and it
 * can. */
gboolean xpu_proof_weigh(XpuDecoding *decoding, const XpuResultHeader *header, GError **error);
