/* Poison marks the bytes that a run should have written, and did not, so that no later run takes them for a
 * result. All of this is under the lock of the queue. */
#pragma once

#include "runtime/nodes.h"

/* Fails when the graph would read any. */
gboolean xpu_poison_check(const XpuGraph *graph, GError **error);
/* What the graph writes is now poisoned by its @fault, or mended if that is NULL. */
void xpu_poison_update(const XpuGraph *graph, const GError *fault);
/* Both, for one access that does take place. */
gboolean xpu_poison_apply(const XpuAccess *access, GError **error);
