/* Tells a stream's pacer (pacing/pacer.h) what the pipeline knows: the clock, whether the source is live, and
 * what the displays downstream have said. */
#pragma once

#include "pacing/pacer.h"

#include <gst/gst.h>

typedef struct {
  GstElement *element;
  GstPad *sink, *source;
  XpuPacer *pacer; /* while the element runs */

  GMutex lock;
  gboolean knows_liveness, is_live;
  gboolean has_qos, was_late;
  gint64 shown, shown_at; /* by the last QoS event: the display's running time, and the pipeline's then */
  gint64 topology_expires;
  gboolean obeys_qos, forwards_qos;
} GstXpuPacing;

void gst_xpu_pacing_init(GstXpuPacing *pacing, GstElement *element, GstPad *sink, GstPad *source);
void gst_xpu_pacing_clear(GstXpuPacing *pacing);
/* Forgets what it was told, as after a flush. */
void gst_xpu_pacing_reset(GstXpuPacing *pacing);

/* For each event from downstream. Returns whether to pass it on. */
gboolean gst_xpu_pacing_note_event(GstXpuPacing *pacing, GstEvent *event);
/* For the streaming thread: a frame of this running time has come. Fills in @arrival, but for its `waited`,
 * and returns FALSE when the frame cannot be paced. */
gboolean gst_xpu_pacing_describe(GstXpuPacing *pacing, GstClockTime time, XpuArrival *arrival);
/* How far a frame of a live stream is behind the clock, or -1 while there is none to go by. */
gint64 gst_xpu_pacing_lag(GstXpuPacing *pacing, gint64 time);
