/* The NPU's side of a buffer: how both engines reach the bytes, and which of them has stale caches. The host
 * and the GPU are coherent with each other, so they count as one side. Thread-safe. */
#pragma once

#include "runtime/buffer.h"

typedef enum { XPU_SIDE_HOST, XPU_SIDE_NPU } XpuSide;

/* For buffer.c. Sets all of @buffer but its device and size, and fills it from @contents or with zeros.
 * Unless it is @for_gpu, only the NPU can use it. */
gboolean xpu_sharing_init(XpuBuffer *buffer, gboolean for_gpu, const void *contents, GError **error);
/* After the GPU's memory is freed. Returns FALSE when the NPU keeps its own for ever. */
gboolean xpu_sharing_clear(XpuBuffer *buffer);

/* Before one side uses any of the buffer: brings over what the other wrote. The caller has waited for that.
 */
gboolean xpu_sharing_claim(XpuBuffer *buffer, XpuSide side, gboolean writes, GError **error);

/* The rest is for the one thread that runs the device's programs. */
XpuNpuMemory *xpu_sharing_memory(XpuBuffer *buffer);
gboolean xpu_sharing_is_imported(XpuBuffer *buffer);
/* The driver imported it, but cannot use it. From now on it is copied. */
gboolean xpu_sharing_give_up_import(XpuBuffer *buffer, GError **error);
/* The NPU may write it at any time, so every later claim fails. */
void xpu_sharing_quarantine(XpuBuffer *buffer);
