/* The motion-threshold of xpuinfer: it skips frames while the picture is still, and gives them the boxes of
 * the last inference. */
#pragma once

#include "gstxpuasync.h"

#include "analytics/marks.h"
#include "frames/video.h"

typedef struct GstXpuGate GstXpuGate;

/* Between the @element's start and its stop. @threshold is its property, under its object lock, and @mark is
 * the one that it puts on frames. */
GstXpuGate *gst_xpu_gate_new(GstXpuAsync *element, const float *threshold, const XpuMark *mark);
void gst_xpu_gate_free(GstXpuGate *gate);

/* On the streaming thread. Frames are writable. */

/* What comes next has nothing to do with what came before. */
void gst_xpu_gate_reset(GstXpuGate *gate);
/* For every frame, first. One that @is_between inferences is taken to be as still as the last. */
void gst_xpu_gate_see(GstXpuGate *gate, const XpuVideo *video, GstBuffer *frame, gboolean is_between);
/* Then for one that would otherwise be inferred. After a failure it gives FALSE, and the next function fails.
 */
gboolean gst_xpu_gate_skips(GstXpuGate *gate, const XpuVideo *video, GstBuffer *frame);
gboolean gst_xpu_gate_check(GstXpuGate *gate, GError **error);

/* On the source pad's task, with a writable @frame and the @mark that it is about to get. */

void gst_xpu_gate_remember_boxes(GstXpuGate *gate, GstBuffer *frame, const XpuMark *mark);
/* For any frame that is skipped. */
void gst_xpu_gate_repeat_boxes(GstXpuGate *gate, GstBuffer *frame, XpuMark *mark);
