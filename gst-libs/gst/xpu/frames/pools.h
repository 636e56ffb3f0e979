/* Pools of frames that a device uses in place, and offering them upstream. */
#pragma once

#include "frames/caps.h"
#include "frames/memory.h"

/* An active pool for an element's output, from the allocation query that downstream has answered. It never
 * blocks. The last two are as for xpu_device_allocator_new(). */
GstBufferPool *xpu_pools_decide(XpuDevice *device, GstQuery *query, GstElement *owner,
                                XpuDownloadCheck *check, GError **error);
/* From such a pool. */
GstFlowReturn xpu_pools_acquire(GstBufferPool *pool, GstBuffer **buffer, GError **error);

/* Adds a pool to an allocation query, for an element that holds @held frames. If it passes them on,
 * downstream has answered already, and its wish for special memory goes first. Returns how many frames
 * the element may hold: fewer, if a pool of downstream's has no room for so many. */
guint xpu_pools_propose(XpuDevice *device, GstQuery *query, guint held);
