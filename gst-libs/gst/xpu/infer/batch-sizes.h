/* The batch sizes of one model: those that are ready, and compiling more of them in the background.
 * Thread-safe. */
#pragma once

#include "infer/batch.h"
#include "model/cache.h"

typedef struct XpuBatchSizes XpuBatchSizes;

/* Compiles @network for one frame, and for the runtime's max-batch-size if that is set. */
XpuBatchSizes *xpu_batch_sizes_new(const XpuModelSpec *spec, XpuNetwork *network, GError **error);
/* Waits for a size that is being compiled. */
void xpu_batch_sizes_free(XpuBatchSizes *sizes);

/* The XPU_BATCHES_IN_FLIGHT batches of size 1. */
XpuBatch *xpu_batch_sizes_single(XpuBatchSizes *sizes);
/* The most requests that are worth waiting for. */
guint xpu_batch_sizes_limit(XpuBatchSizes *sizes);
/* Says that a frame has @count requests. When that @is_fixed, as for tiles, every frame of its stream has. */
void xpu_batch_sizes_expect(XpuBatchSizes *sizes, guint count, gboolean is_fixed);
/* The XPU_BATCHES_IN_FLIGHT batches of the ready size that suits so many requests best. A better size, if
 * there is one, is compiled for another time. */
XpuBatch *xpu_batch_sizes_choose(XpuBatchSizes *sizes, guint waiting);
