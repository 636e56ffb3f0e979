/* The base class of elements that give frames to a device.
 *
 * The streaming thread starts a frame's work and returns. The source pad's task waits for each frame in turn
 * and pushes it, so frames overlap, and a result goes out as soon as it is there: GstBaseTransform would hold
 * it until the next frame came. Serialised events and queries keep their places among the frames. */
#pragma once

#include "gstxpuelement.h"

#define GST_TYPE_XPU_ASYNC (gst_xpu_async_get_type())
G_DECLARE_DERIVABLE_TYPE(GstXpuAsync, gst_xpu_async, GST, XPU_ASYNC, GstXpuElement)

/* Jobs that are started and not yet finished. One uploads while one runs and one is read back. */
enum { GST_XPU_MAX_JOBS = 3 };

/* A subclass has pad templates named "sink" and "src". An error from any of these functions is posted on the
 * bus. */
struct _GstXpuAsyncClass {
  GstXpuElementClass parent_class;
  gboolean
      changes_frames; /* so it sends its own caps, answers allocation queries alone, and drops late frames */
  gboolean gives_results;

  /* Optional, from any thread: sees each query from downstream before it is answered or passed on. */
  void (*see_query)(GstXpuAsync *self, GstQuery *query);
  /* From any thread. NULL passes queries through, as far as the device can read what they allow. */
  GstCaps *(*query_caps)(GstXpuAsync *self, GstPad *pad);
  /* Optional, from any thread: adds the tensors that it attaches to the caps that it passes on. */
  void (*extend_caps)(GstXpuAsync *self, GstCaps *caps);
  /* From any thread. While it flushes, none of the functions below may block for anything but the device. */
  void (*set_flushing)(GstXpuAsync *self, gboolean flushing);

  /* On the streaming thread, while earlier jobs may still run. */
  gboolean (*set_caps)(GstXpuAsync *self, GstCaps *caps, GError **error);
  /* Optional: a serialised event comes. */
  void (*see_event)(GstXpuAsync *self, GstEvent *event);
  /* Optional: the jobs so far are being waited for, and no more will come until they have ended. */
  void (*hurry)(GstXpuAsync *self);
  /* For every frame: whether to do no work on it, and why. It may change its metadata. */
  gboolean (*skips)(GstXpuAsync *self, GstBuffer **frame, XpuSkip *reason);
  /* The frame's fences have signalled. It may leave *@job NULL, and then the frame goes on as it is. */
  GstFlowReturn (*start_job)(GstXpuAsync *self, GstBuffer *frame, gint64 arrived, gpointer *job,
                             GError **error);

  /* Once for each job, in order. It may replace *@frame. @frame is NULL when that is flushed. */
  gboolean (*finish_job)(GstXpuAsync *self, gpointer job, GstBuffer **frame, GError **error);
  /* Optional, in its place among those: a skipped frame is about to be pushed. It may replace *@frame. */
  void (*pass_skipped)(GstXpuAsync *self, GstBuffer **frame, XpuSkip reason);
};

GstPad *gst_xpu_async_sink(GstXpuAsync *self);
GstPad *gst_xpu_async_source(GstXpuAsync *self);
/* These two are for skips(). The second says whether there is no time for the frame, and posts that. */
const GstSegment *gst_xpu_async_segment(GstXpuAsync *self);
gboolean gst_xpu_async_is_late(GstXpuAsync *self, GstBuffer *frame);
/* Between starting and stopping: the device's time for a frame. Call it in finish_job(), with -1 if that was
 * not measured, and beforehand if there is an estimate. */
void gst_xpu_async_note_cost(GstXpuAsync *self, gint64 cost);
/* These two return FALSE when a flush ends the wait. The first waits until all before has been pushed. */
gboolean gst_xpu_async_drain(GstXpuAsync *self);
gboolean gst_xpu_async_wait_for_fences(GstXpuAsync *self, GstBuffer *frame, gboolean writes);
