/* The state of a GstXpuAsync, and the queue between its streaming thread and its source pad's task. Only
 * gstxpuasync.c includes this. */
#pragma once

#include "gstxpuasync.h"
#include "gstxpupacing.h"

#include "pacing/latency.h"

typedef enum { ITEM_UNCOUNTED, ITEM_WORKED_ON, ITEM_SKIPPED } ItemKind;

typedef struct {
  GstMiniObject *object; /* a GstBuffer or a GstEvent */
  gpointer job;          /* NULL for an event, and for a frame that goes on as it is */
  ItemKind kind;         /* Events and empty buffers are not counted. */
  XpuSkip reason;
  gint64 arrived;      /* by xpu_now() */
  gint64 started;      /* by working_time() */
  gint64 debt, ticket; /* from the pacer */
  gint64 live_time;    /* the running time of a live source's frame, or -1 */
} Item;

typedef struct {
  GstPad *sink, *source;
  gboolean qos; /* under the object lock */
  GstXpuPacing pacing;
  gboolean lacks_cost; /* of the job that is being finished */

  /* Under the sink's stream lock: */
  gboolean negotiated;
  gboolean has_had_caps,
      is_broken; /* since it started; the second when it could not start on another device */
  GstSegment segment;
  gboolean is_paced; /* the frame at hand, which came so: */
  XpuArrival arrival;
  gint64 waited; /* for room, by working_time(), since the last frame came */

  GMutex lock; /* never held while calling out */
  GCond changed;
  GQueue items;
  guint n_jobs, n_frames, most_frames; /* with the one that is being pushed */
  GstClockTime frame_duration;
  gboolean pushing; /* the task has an item that is no longer queued */
  gboolean flushing;
  GstFlowReturn flow;     /* downstream's last answer, or our own error */
  gboolean flow_reported; /* upstream has been told of it */
  gboolean has_failed;    /* and has posted that, since the last flush */
  XpuLatency latency;
  gint64 blocked;      /* spent pushing, in all */
  gint64 push_started; /* 0 unless it pushes now */
} GstXpuAsyncPrivate;

extern int gst_xpu_async_private_offset; /* which the class sets */
#define PRIVATE(self) ((GstXpuAsyncPrivate *)G_STRUCT_MEMBER_P(self, gst_xpu_async_private_offset))

/* An unlinked or finished downstream may take frames again later, so those answers are only passed upstream.
 */
static inline gboolean is_fatal(GstFlowReturn flow)
{
  return flow < GST_FLOW_EOS;
}

/* A clock that leaves out the time spent downstream. A sink that waits for our latency must not add to it. */
static inline gint64 working_time(const GstXpuAsyncPrivate *priv)
{
  return (priv->push_started ? priv->push_started : xpu_now()) - priv->blocked;
}

/* FALSE when a flush ends the wait. */
gboolean gst_xpu_async_wait_for_room(GstXpuAsync *self, const Item *item);
void gst_xpu_async_enqueue(GstXpuAsyncPrivate *priv, const Item *item);
void gst_xpu_async_push_next(gpointer data);
/* Both threads may meet one fault, and only the first tells of it. */
void gst_xpu_async_post_error(GstXpuAsync *self, const GError *error);
gboolean gst_xpu_async_is_flushing(gpointer self);
void gst_xpu_async_set_flushing(GstXpuAsync *self, gboolean flushing);
/* Forgets @flow if it is downstream's last answer. */
void gst_xpu_async_forget_flow(GstXpuAsyncPrivate *priv, GstFlowReturn flow);
/* Needs the task to be paused and the streaming thread to be out. Sticky events, such as caps, outlive a
 * flush. */
void gst_xpu_async_discard_items(GstXpuAsync *self);
