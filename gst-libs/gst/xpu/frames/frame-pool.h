/* A pool of frames in one type of memory, which a device uses in place. It never blocks. */
#pragma once

#include "frames/memory-type.h"

/* It is configured, and not yet active. */
GstBufferPool *xpu_frame_pool_new(const XpuMemoryType *type, const XpuPoolOwner *owner, GstCaps *caps,
                                  const XpuConsumer *consumer, GError **error);
/* Unlike GStreamer's function, it says why it fails. It takes any pool. */
GstFlowReturn xpu_frame_pool_acquire(GstBufferPool *pool, GstBuffer **buffer, GError **error);
