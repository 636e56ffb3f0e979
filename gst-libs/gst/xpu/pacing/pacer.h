/* Decides which frames of a stream there is no time for: those of a live source that would put it behind the
 * clock, and those that would reach a display too late.
 *
 * The streams of one device share an estimate of the work that it has yet to do, and take turns when that is
 * too much. It reads no clock, so that it can be tested by simulation. Times are in nanoseconds. Thread-safe.
 */
#pragma once

#include <glib.h>

typedef struct XpuPacer XpuPacer;

/* Pacers of one @device name share it. One that @drops loses the frames that it has no time for, where any
 * other passes them on with no result. */
XpuPacer *xpu_pacer_new(const char *device, gboolean drops);
void xpu_pacer_free(XpuPacer *pacer);
/* After a flush. */
void xpu_pacer_reset(XpuPacer *pacer);

/* The device's time for a frame, as last measured. */
void xpu_pacer_note_cost(XpuPacer *pacer, gint64 cost);
/* How many frames, @interval apart, come while the device works on one, with some to spare. */
guint xpu_pacer_frames_to_hold(XpuPacer *pacer, gint64 interval);

typedef struct {
  gint64 now;         /* on a monotonic clock that all the pacers share */
  gint64 time, clock; /* the frame's running time, and the pipeline's */
  gboolean is_live;
  gint64 waited; /* for how long upstream was kept waiting by the device, since the frame before */

  gboolean has_display;   /* Some sink downstream shows frames when they are due, */
  gboolean obeys_display; /* and nothing else takes them. Only then are the next two set. */
  gint64 shown;           /* the running time that it has got to */
  gboolean was_late;      /* The last frame that it told of was. */
} XpuArrival;

/* Call it for each frame that has a time, while the pipeline plays. Any other frame is not paced. */
void xpu_pacer_note_arrival(XpuPacer *pacer, const XpuArrival *arrival);
/* Whether to skip that frame. Ask only about one that would otherwise be worked on. */
gboolean xpu_pacer_is_late(XpuPacer *pacer, const XpuArrival *arrival);
/* That frame needs no work after all, so the others need keep no room for it. */
void xpu_pacer_give_up_turn(XpuPacer *pacer);
/* How much of the stream's lag is this element's doing. */
gint64 xpu_pacer_debt(XpuPacer *pacer);

/* That frame is taken, though it may turn out to need no work of the device. Returns a ticket to end it with.
 */
gint64 xpu_pacer_begin(XpuPacer *pacer, const XpuArrival *arrival, gboolean uses_device);
void xpu_pacer_end(XpuPacer *pacer, gint64 ticket, gint64 now);
