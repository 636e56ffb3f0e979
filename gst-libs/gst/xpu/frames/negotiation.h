/* Negotiation for an element that makes a new frame from each. @own is what its device can read or write
 * there, and unless it @scales, frames keep their size. */
#pragma once

#include "frames/video.h"

/* What one pad can do, given what the @peer of the other can. */
GstCaps *xpu_negotiation_carry(GstCaps *own, const GstCaps *peer, gboolean scales);
/* The fixed output caps that @peer takes and that come nearest to @wish, or NULL. Frames stay on the device
 * if they can, and else go out as dma-bufs, but only where @peer names that memory. HDR stays HDR if @peer
 * takes it in 10 bits or more. */
GstCaps *xpu_negotiation_choose(GstCaps *own, GstCaps *peer, const GstCaps *input, const GstVideoInfo *wish,
                                gboolean scales);
