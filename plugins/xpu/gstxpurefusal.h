/* Refusing frames in words.
 *
 * Caps that merely leave a format out end in a link that fails, or in a bare not-negotiated from some source.
 * So where upstream has nothing else to give, its caps are let in, and are refused when they arrive. Whoever
 * has a choice, such as videoconvert, is offered only what can be read. */
#pragma once

#include "gstxpuelement.h"

/* Takes the @answer to a caps query on one of the element's pads, and gives it with what is let in. */
GstCaps *gst_xpu_refusal_widen(GstXpuElement *self, GstPad *pad, GstCaps *filter, GstCaps *answer);
/* Whether the caps of this @event cannot be read, and then it has posted why. If the element @writes frames,
 * the same goes for a downstream that takes none of those. */
gboolean gst_xpu_refusal_refuses(GstXpuElement *self, GstEvent *event, gboolean writes);
