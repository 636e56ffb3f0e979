/* Both ends of an allocation query: choosing a pool for an element's output, and offering one upstream. */
#pragma once

#include "frames/frame-pool.h"

/* An active pool for xpu_frame_pool_acquire(), from the @query that downstream has answered. */
GstBufferPool *xpu_allocation_decide(const XpuPoolOwner *owner, GstQuery *query, GError **error);

/* Adds a pool to an allocation query, for an element that holds @held frames. If it passes them on,
 * downstream has answered already, and its wish for special memory goes first. Returns how many frames
 * the element may hold: fewer, if a pool of downstream's has no room for so many. */
guint xpu_allocation_propose(const XpuPoolOwner *owner, GstQuery *query, guint held);
