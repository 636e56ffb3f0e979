/* The batch sizes of one model: those that are ready, and compiling more of them in the background.
 * Thread-safe. */
#pragma once

#include "vision/batch.h"

typedef struct XpuSizes XpuSizes;

/* Compiles @network for one frame, and for the runtime's max-batch-size if that is set. */
XpuSizes *xpu_sizes_new(XpuSharedModel *shared, XpuNetwork *network, XpuPrecision precision, GError **error);
/* Waits for a size that is being compiled. */
void xpu_sizes_free(XpuSizes *sizes);

/* The XPU_BATCHES_IN_FLIGHT batches of size 1. */
XpuBatch *xpu_sizes_single(XpuSizes *sizes);
/* The most requests that are worth waiting for. */
guint xpu_sizes_limit(XpuSizes *sizes);
/* The XPU_BATCHES_IN_FLIGHT batches of the ready size that suits so many requests best. A better size, if
 * there is one, is compiled for another time. */
XpuBatch *xpu_sizes_choose(XpuSizes *sizes, guint waiting);
