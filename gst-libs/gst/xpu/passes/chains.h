/* Finds the layers that pass their results on in registers, on a device with a known matrix layout. */
#pragma once

#include "passes/groups.h"

/* The layers of a block with a wide middle that starts with @first, such as an MLP or an inverted residual.
 * Empty unless they are faster as one kernel. @ends has the last node of each layer's epilogue, by its id. */
XpuGroup xpu_group_chain(const XpuPlan *plan, const XpuUses *uses, const XpuNode *const *ends,
                         const XpuNode *first);

/* The pointwise layer that alone reads a @normalisation, and could do it as it loads its rows; or NULL. */
const XpuNode *xpu_group_normalised_layer(const XpuPlan *plan, const XpuUses *uses,
                                          const XpuGroup *normalisation);
