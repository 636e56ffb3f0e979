#include "gstxpuasync.h"

#include "gstxpucaps.h"
#include "gstxpuerror.h"
#include "gstxpupacing.h"
#include "gstxpurefusal.h"

#include "base/error.h"
#include "frames/allocation.h"
#include "pacing/latency.h"

#define GST_CAT_DEFAULT xpu_log_category_of(self)

/* Events take no slot on the device, but must not pile up behind a blocked sink either. */
enum { MAX_QUEUED_ITEMS = 64 };
/* The frames that an element holds: one for each job, and the one that it pushes. Frames that are skipped
 * wait behind a slow job, so one that passes them on asks for more, up to half of what a V4L2 camera can
 * have. */
enum { LEAST_HELD = GST_XPU_MAX_JOBS + 1, MOST_HELD = 16 };

static const char *const SKIP_REASONS[XPU_N_SKIPS] = {
    [XPU_SKIP_INTERVAL] = "it is between inferences", [XPU_SKIP_BUSY] = "the device is busy",
    [XPU_SKIP_LATE] = "there is no time for it",      [XPU_SKIP_FLUSHED] = "it was flushed",
    [XPU_SKIP_STILL] = "the picture has not changed",
};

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

G_DEFINE_ABSTRACT_TYPE_WITH_PRIVATE(GstXpuAsync, gst_xpu_async, GST_TYPE_XPU_ELEMENT)

#define PRIVATE(self) ((GstXpuAsyncPrivate *)gst_xpu_async_get_instance_private(self))

/* An unlinked or finished downstream may take frames again later, so those answers are only passed upstream.
 */
static gboolean is_fatal(GstFlowReturn flow)
{
  return flow < GST_FLOW_EOS;
}

/* A clock that leaves out the time spent downstream. A sink that waits for our latency must not add to it. */
static gint64 working_time(const GstXpuAsyncPrivate *priv)
{
  return (priv->push_started ? priv->push_started : xpu_now()) - priv->blocked;
}

void gst_xpu_async_note_cost(GstXpuAsync *self, gint64 cost)
{
  PRIVATE(self)->lacks_cost = cost < 0;
  if (cost > 0)
    xpu_pacer_note_cost(PRIVATE(self)->pacing.pacer, cost);
}

/* A frame was also delayed before it came, by as much as the jobs before it had kept upstream waiting. */
static void account_time(GstXpuAsync *self, const Item *item)
{
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  gint64 now = xpu_now();
  g_mutex_lock(&priv->lock);
  gint64 taken = MAX(working_time(priv) - item->started, 0), n_sharing = priv->n_jobs + 1;
  gboolean has_changed = xpu_latency_note(&priv->latency, now, item->debt + taken);
  g_mutex_unlock(&priv->lock);
  if (priv->lacks_cost) /* The device has no timestamps. */
    xpu_pacer_note_cost(priv->pacing.pacer, taken / n_sharing);
  if (has_changed)
    gst_element_post_message(GST_ELEMENT(self), gst_message_new_latency(GST_OBJECT(self)));
}

/* Both threads may meet one fault, and only the first tells of it. */
static void post_error(GstXpuAsync *self, const GError *error)
{
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  g_mutex_lock(&priv->lock);
  gboolean is_first = !priv->has_failed;
  priv->has_failed = TRUE;
  g_mutex_unlock(&priv->lock);
  if (is_first)
    gst_xpu_post_error(GST_ELEMENT(self), error);
}

/* Waits for the item's job, and gives its slot back. Posts an error that it returns. */
static GstFlowReturn finish_item(GstXpuAsync *self, Item *item, gboolean wanted)
{
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  GstXpuAsyncClass *klass = GST_XPU_ASYNC_GET_CLASS(self);
  g_autoptr(GError) error = NULL;
  if (item->job) {
    klass->finish_job(self, item->job, wanted ? (GstBuffer **)&item->object : NULL, wanted ? &error : NULL);
    xpu_pacer_end(priv->pacing.pacer, item->ticket, xpu_now());
    XPU_LOCKED(&priv->lock);
    priv->n_jobs--;
    g_cond_broadcast(&priv->changed);
  }
  if (item->kind == ITEM_SKIPPED && wanted)
    klass->pass_skipped(self, (GstBuffer **)&item->object, item->reason);
  else if (item->kind == ITEM_WORKED_ON && wanted && !error)
    xpu_stream_count_frame(gst_xpu_element_stream(self), item->arrived, klass->gives_results);
  else if (item->kind == ITEM_WORKED_ON)
    xpu_stream_count_skip(gst_xpu_element_stream(self), XPU_SKIP_FLUSHED);
  if (g_error_matches(error, XPU_ERROR, XPU_ERROR_CANCELLED))
    return GST_FLOW_FLUSHING;
  if (error)
    post_error(self, error);
  return error ? GST_FLOW_ERROR : GST_FLOW_OK;
}

static void report_unheard_failure(GstXpuAsync *self)
{
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  g_mutex_lock(&priv->lock);
  GstFlowReturn flow = priv->flow_reported ? GST_FLOW_OK : priv->flow;
  g_mutex_unlock(&priv->lock);
  if (flow == GST_FLOW_NOT_NEGOTIATED || flow == GST_FLOW_NOT_LINKED)
    GST_ELEMENT_FLOW_ERROR(self, flow);
}

/* Returns the flow to report from now on. */
static GstFlowReturn push_object(GstXpuAsync *self, GstMiniObject *object, GstFlowReturn flow)
{
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  if (GST_IS_BUFFER(object))
    return gst_pad_push(priv->source, GST_BUFFER(object));
  /* Upstream posts a failure that it is told of, but after its last frame it cannot be told. */
  if (GST_EVENT_TYPE(object) == GST_EVENT_EOS)
    report_unheard_failure(self);
  if (GST_EVENT_TYPE(object) == GST_EVENT_EOS || GST_EVENT_TYPE(object) == GST_EVENT_SEGMENT)
    gst_xpu_element_set_ended(self, GST_EVENT_TYPE(object) == GST_EVENT_EOS);
  gst_pad_push_event(priv->source, GST_EVENT(object));
  return flow;
}

static void item_free(Item *item)
{
  g_clear_pointer(&item->object, gst_mini_object_unref);
  g_free(item);
}

static void push_next(gpointer data)
{
  GstXpuAsync *self = data;
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  g_mutex_lock(&priv->lock);
  while (!priv->flushing && !priv->items.length)
    g_cond_wait(&priv->changed, &priv->lock);
  Item *item = priv->flushing ? NULL : g_queue_pop_head(&priv->items);
  GstFlowReturn flow = priv->flow;
  priv->pushing = item != NULL;
  g_mutex_unlock(&priv->lock);
  if (!item) {
    gst_pad_pause_task(priv->source);
    return;
  }
  GstFlowReturn finished = finish_item(self, item, !is_fatal(flow));
  flow = finished == GST_FLOW_OK ? flow : finished;
  gboolean goes_on = finished == GST_FLOW_OK && !is_fatal(flow);
  if (item->job && goes_on)
    account_time(self, item);
  if (item->live_time >= 0 && goes_on)
    xpu_stream_set_lag(gst_xpu_element_stream(self), gst_xpu_pacing_lag(&priv->pacing, item->live_time));
  gboolean is_frame = GST_IS_BUFFER(item->object);
  g_mutex_lock(&priv->lock);
  priv->push_started = xpu_now();
  g_mutex_unlock(&priv->lock);
  if (goes_on || !is_frame)
    flow = push_object(self, g_steal_pointer(&item->object), flow);
  item_free(item);

  g_mutex_lock(&priv->lock);
  priv->blocked += xpu_now() - priv->push_started;
  priv->push_started = 0;
  priv->n_frames -= is_frame;
  priv->flow_reported &= flow == priv->flow;
  priv->flow = flow;
  priv->pushing = FALSE;
  g_cond_broadcast(&priv->changed);
  g_mutex_unlock(&priv->lock);
}

static gboolean has_room(const GstXpuAsyncPrivate *priv, const Item *item)
{
  return priv->items.length < MAX_QUEUED_ITEMS &&
         (!GST_IS_BUFFER(item->object) || priv->n_frames < priv->most_frames) &&
         (item->kind != ITEM_WORKED_ON || priv->n_jobs < GST_XPU_MAX_JOBS);
}

/* FALSE when a flush ends the wait. */
static gboolean wait_for_room(GstXpuAsync *self, const Item *item)
{
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  XPU_LOCKED(&priv->lock);
  while (!priv->flushing && !has_room(priv, item)) {
    gint64 start = working_time(priv);
    g_cond_wait(&priv->changed, &priv->lock);
    priv->waited += working_time(priv) - start;
  }
  return !priv->flushing;
}

gboolean gst_xpu_async_drain(GstXpuAsync *self)
{
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  if (GST_XPU_ASYNC_GET_CLASS(self)->hurry)
    GST_XPU_ASYNC_GET_CLASS(self)->hurry(self);
  XPU_LOCKED(&priv->lock);
  while (!priv->flushing && (priv->items.length || priv->pushing))
    g_cond_wait(&priv->changed, &priv->lock);
  return !priv->flushing;
}

static gboolean is_flushing(gpointer self)
{
  XPU_LOCKED(&PRIVATE(self)->lock);
  return PRIVATE(self)->flushing;
}

gboolean gst_xpu_async_wait_for_fences(GstXpuAsync *self, GstBuffer *frame, gboolean writes)
{
  return xpu_memory_wait(frame, writes, is_flushing, self);
}

const GstSegment *gst_xpu_async_segment(GstXpuAsync *self)
{
  return &PRIVATE(self)->segment;
}

GstPad *gst_xpu_async_sink(GstXpuAsync *self)
{
  return PRIVATE(self)->sink;
}

GstPad *gst_xpu_async_source(GstXpuAsync *self)
{
  return PRIVATE(self)->source;
}

static void enqueue(GstXpuAsyncPrivate *priv, const Item *item)
{
  XPU_LOCKED(&priv->lock);
  g_queue_push_tail(&priv->items, g_memdup2(item, sizeof *item));
  priv->n_jobs += item->job != NULL;
  priv->n_frames += GST_IS_BUFFER(item->object);
  g_cond_broadcast(&priv->changed);
}

static void set_flushing(GstXpuAsync *self, gboolean flushing)
{
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  g_mutex_lock(&priv->lock);
  priv->flushing = flushing;
  priv->flow = GST_FLOW_OK;
  priv->has_failed &= flushing;
  g_cond_broadcast(&priv->changed);
  g_mutex_unlock(&priv->lock);
  gst_xpu_pacing_reset(&priv->pacing);
  GST_XPU_ASYNC_GET_CLASS(self)->set_flushing(self, flushing);
}

/* Forgets @flow if it is downstream's last answer. */
static void forget_flow(GstXpuAsyncPrivate *priv, GstFlowReturn flow)
{
  XPU_LOCKED(&priv->lock);
  priv->flow = priv->flow == flow ? GST_FLOW_OK : priv->flow;
}

/* Needs the task to be paused and the streaming thread to be out. Sticky events, such as caps, outlive a
 * flush. */
static void discard_items(GstXpuAsync *self)
{
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  for (Item *item; (item = g_queue_pop_head(&priv->items)); item_free(item)) {
    GstEvent *event = GST_IS_EVENT(item->object) ? GST_EVENT(item->object) : NULL;
    finish_item(self, item, FALSE);
    if (event && GST_EVENT_IS_STICKY(event) && GST_EVENT_TYPE(event) != GST_EVENT_SEGMENT &&
        GST_EVENT_TYPE(event) != GST_EVENT_EOS)
      gst_pad_store_sticky_event(priv->source, event);
  }
  priv->waited = 0;
  if (priv->pacing.pacer)
    xpu_pacer_reset(priv->pacing.pacer);
  XPU_LOCKED(&priv->lock);
  priv->n_frames = 0;
}

static gboolean has_qos(GstXpuAsync *self)
{
  GST_XPU_OBJECT_LOCKED(self);
  return PRIVATE(self)->qos;
}

gboolean gst_xpu_async_is_late(GstXpuAsync *self, GstBuffer *frame)
{
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  gboolean has_deadline = priv->is_paced && (priv->arrival.is_live || priv->arrival.obeys_display);
  if (!has_deadline || !has_qos(self) || !xpu_pacer_is_late(priv->pacing.pacer, &priv->arrival))
    return FALSE;
  GstClockTime pts = GST_BUFFER_PTS(frame);
  gst_element_post_message(
      GST_ELEMENT(self), gst_message_new_qos(GST_OBJECT(self), priv->arrival.is_live, priv->arrival.time,
                                             gst_segment_to_stream_time(&priv->segment, GST_FORMAT_TIME, pts),
                                             pts, GST_BUFFER_DURATION(frame)));
  return TRUE;
}

static void note_arrival(GstXpuAsyncPrivate *priv, GstBuffer *frame)
{
  GstClockTime time =
      priv->segment.format == GST_FORMAT_TIME
          ? gst_segment_to_running_time(&priv->segment, GST_FORMAT_TIME, GST_BUFFER_PTS(frame))
          : GST_CLOCK_TIME_NONE;
  priv->is_paced = gst_xpu_pacing_describe(&priv->pacing, time, &priv->arrival);
  priv->arrival.waited = priv->waited;
  priv->waited = 0;
  if (priv->is_paced)
    xpu_pacer_note_arrival(priv->pacing.pacer, &priv->arrival);
}

/* Counts the frame, and decides what becomes of it. */
static Item classify(GstXpuAsync *self, GstBuffer *frame)
{
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  XpuStream *stream = gst_xpu_element_stream(self);
  Item item = {.kind = ITEM_UNCOUNTED, .arrived = xpu_now(), .live_time = -1};
  if (gst_buffer_get_size(frame)) {
    xpu_stream_count_arrival(stream, item.arrived);
    note_arrival(priv, frame);
    item.kind =
        GST_XPU_ASYNC_GET_CLASS(self)->skips(self, &frame, &item.reason) ? ITEM_SKIPPED : ITEM_WORKED_ON;
    item.live_time = priv->is_paced && priv->arrival.is_live ? priv->arrival.time : -1;
  }
  if (item.kind == ITEM_SKIPPED) {
    GST_DEBUG_OBJECT(self, "skips the frame at %" GST_TIME_FORMAT ": %s",
                     GST_TIME_ARGS(GST_BUFFER_PTS(frame)), SKIP_REASONS[item.reason]);
    xpu_stream_count_skip(stream, item.reason);
    if (item.reason == XPU_SKIP_STILL)
      xpu_pacer_give_up_turn(priv->pacing.pacer);
  } else {
    GST_LOG_OBJECT(self, "takes %" GST_PTR_FORMAT, frame);
  }
  item.object = GST_MINI_OBJECT(frame);
  return item;
}

/* Waits for room, and gives downstream's last answer, or GST_FLOW_FLUSHING. */
static GstFlowReturn admit(GstXpuAsync *self, Item *item, gboolean is_dropped)
{
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  if ((is_dropped ? is_flushing(self) : !wait_for_room(self, item)) ||
      (item->kind == ITEM_WORKED_ON && !gst_xpu_async_wait_for_fences(self, GST_BUFFER(item->object), FALSE)))
    return GST_FLOW_FLUSHING;
  XPU_LOCKED(&priv->lock);
  if (priv->flushing) /* since the wait, and that has cleared downstream's answer */
    return GST_FLOW_FLUSHING;
  item->started = working_time(priv);
  priv->flow_reported = TRUE;
  return priv->has_failed ? GST_FLOW_ERROR : priv->flow;
}

static GstFlowReturn start_work(GstXpuAsync *self, Item *item, GError **error)
{
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  GstFlowReturn flow = GST_XPU_ASYNC_GET_CLASS(self)->start_job(self, GST_BUFFER(item->object), item->arrived,
                                                                &item->job, error);
  if (flow == GST_FLOW_OK && priv->is_paced) {
    priv->arrival.now = xpu_now();
    item->debt = xpu_pacer_debt(priv->pacing.pacer);
    item->ticket = xpu_pacer_begin(priv->pacing.pacer, &priv->arrival, item->job != NULL);
  }
  return flow;
}

static GstFlowReturn chain(GstPad *pad, GstObject *parent, GstBuffer *frame)
{
  GstXpuAsync *self = GST_XPU_ASYNC(parent);
  g_autoptr(GError) error = NULL;
  if (!PRIVATE(self)->negotiated) {
    gst_buffer_unref(frame);
    return GST_FLOW_NOT_NEGOTIATED;
  }
  Item item = classify(self, frame);
  gboolean is_dropped = item.kind == ITEM_SKIPPED && GST_XPU_ASYNC_GET_CLASS(self)->changes_frames;
  /* Any other answer is only passed upstream, and the frame goes on. */
  GstFlowReturn answer = admit(self, &item, is_dropped);
  GstFlowReturn failure = is_fatal(answer) || answer == GST_FLOW_FLUSHING ? answer : GST_FLOW_OK;
  if (failure == GST_FLOW_OK && item.kind == ITEM_WORKED_ON)
    failure = start_work(self, &item, &error);
  if (failure == GST_FLOW_OK && !is_dropped) {
    enqueue(PRIVATE(self), &item);
    return answer;
  }
  gst_mini_object_unref(item.object);
  if (item.kind == ITEM_WORKED_ON)
    xpu_stream_count_skip(gst_xpu_element_stream(self), XPU_SKIP_FLUSHED);
  if (error) {
    gst_xpu_async_drain(self); /* The frames before this one are not lost with it. */
    post_error(self, error);
  }
  return failure == GST_FLOW_OK ? answer : failure;
}

/* A frame rate of 0 is variable, and most such cameras give 30. */
static GstClockTime frame_duration_of(const GstCaps *caps)
{
  int frames = 0, seconds = 1;
  if (caps && gst_caps_get_size(caps))
    gst_structure_get_fraction(gst_caps_get_structure(caps, 0), "framerate", &frames, &seconds);
  return frames > 0 ? gst_util_uint64_scale_int(GST_SECOND, seconds, frames) : GST_SECOND / 30;
}

static gboolean set_caps(GstXpuAsync *self, GstEvent *event)
{
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  g_autoptr(GError) error = NULL;
  GstCaps *caps;
  gst_event_parse_caps(event, &caps);
  g_mutex_lock(&priv->lock);
  priv->frame_duration = frame_duration_of(caps);
  g_mutex_unlock(&priv->lock);
  GST_INFO_OBJECT(self, "its input is %" GST_PTR_FORMAT, caps);
  if (!priv->has_had_caps && !gst_xpu_async_drain(self))
    return FALSE;
  priv->is_broken |= !priv->has_had_caps && !gst_xpu_element_settle(self, &error);
  priv->has_had_caps = TRUE;
  priv->negotiated =
      !priv->is_broken &&
      !gst_xpu_refusal_refuses(GST_XPU_ELEMENT(self), event, GST_XPU_ASYNC_GET_CLASS(self)->changes_frames) &&
      GST_XPU_ASYNC_GET_CLASS(self)->set_caps(self, caps, &error);
  if (error)
    gst_xpu_post_error(GST_ELEMENT(self), error);
  return priv->negotiated;
}

static gboolean start_flush(GstXpuAsync *self, GstEvent *event)
{
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  gboolean pushed =
      gst_pad_push_event(priv->source, event); /* which frees the task, if it is blocked there */
  GST_DEBUG_OBJECT(self, "flushes");
  set_flushing(self, TRUE);
  gst_pad_pause_task(priv->source);
  return pushed;
}

static gboolean stop_flush(GstXpuAsync *self, GstEvent *event)
{
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  /* With no flush-start before it, the event only resets the stream, after the frames that came first. */
  gboolean was_flushing = !gst_xpu_async_drain(self);
  gboolean pushed = gst_pad_push_event(priv->source, event);
  if (was_flushing)
    discard_items(self);
  if (!gst_pad_is_active(priv->source))
    return pushed;
  set_flushing(self, FALSE);
  return gst_pad_start_task(priv->source, push_next, self, NULL) && pushed;
}

static gboolean sink_event(GstPad *pad, GstObject *parent, GstEvent *event)
{
  GstXpuAsync *self = GST_XPU_ASYNC(parent);
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  GstEventType type = GST_EVENT_TYPE(event);
  if (type == GST_EVENT_FLUSH_START || type == GST_EVENT_FLUSH_STOP)
    return (type == GST_EVENT_FLUSH_START ? start_flush : stop_flush)(self, event);
  if (!GST_EVENT_IS_SERIALIZED(event))
    return gst_pad_event_default(pad, parent, event);
  Item item = {.object = GST_MINI_OBJECT(event), .kind = ITEM_UNCOUNTED, .live_time = -1};
  if (GST_XPU_ASYNC_GET_CLASS(self)->see_event && !priv->is_broken)
    GST_XPU_ASYNC_GET_CLASS(self)->see_event(self, event);
  if (!wait_for_room(self, &item) || (type == GST_EVENT_CAPS && !set_caps(self, event))) {
    gst_event_unref(event);
    return FALSE;
  }
  if (type == GST_EVENT_STREAM_START || type == GST_EVENT_SEGMENT)
    forget_flow(priv, GST_FLOW_EOS);
  if (type == GST_EVENT_SEGMENT)
    gst_event_copy_segment(event, &priv->segment);
  if (type == GST_EVENT_CAPS && GST_XPU_ASYNC_GET_CLASS(self)->changes_frames) {
    gst_event_unref(event);
    return TRUE;
  }
  if (type == GST_EVENT_CAPS)
    item.object = GST_MINI_OBJECT(gst_xpu_caps_extend_event(self, event));
  enqueue(priv, &item);
  return TRUE;
}

static gboolean source_event(GstPad *pad, GstObject *parent, GstEvent *event)
{
  if (GST_EVENT_TYPE(event) == GST_EVENT_RECONFIGURE)
    forget_flow(PRIVATE(GST_XPU_ASYNC(parent)), GST_FLOW_NOT_LINKED);
  if (gst_xpu_pacing_note_event(&PRIVATE(GST_XPU_ASYNC(parent))->pacing, event))
    return gst_pad_event_default(pad, parent, event);
  gst_event_unref(event);
  return TRUE;
}

static gboolean answer_query(GstPad *pad, GstXpuAsync *self, GstQuery *query)
{
  if (GST_QUERY_TYPE(query) == GST_QUERY_CAPS)
    return gst_xpu_caps_answer(self, &(GstXpuPads){PRIVATE(self)->sink, PRIVATE(self)->source}, pad, query);
  return gst_xpu_element_answer_context(self, pad, query) ||
         gst_pad_query_default(pad, GST_OBJECT(self), query);
}

/* The frames that downstream keeps of those that pass as they are. */
static guint count_held_downstream(GstXpuAsync *self, const GstCaps *caps)
{
  g_autoptr(GstCaps) own = gst_pad_get_current_caps(PRIVATE(self)->source);
  guint held = 0;
  if (!caps || !own || !gst_caps_is_equal(caps, own))
    return 0;
  g_autoptr(GstQuery) query = gst_query_new_allocation(own, FALSE);
  if (gst_pad_peer_query(PRIVATE(self)->source, query) && gst_query_get_n_allocation_pools(query) > 0)
    gst_query_parse_nth_allocation_pool(query, 0, NULL, NULL, &held, NULL);
  return held;
}

/* Cameras and stateless decoders make a fixed ring of what this declares, and stall when that is empty. */
static void propose_allocation(GstXpuAsync *self, GstQuery *query)
{
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  guint wanted = LEAST_HELD, downstream = 0;
  GstCaps *caps;
  gst_query_parse_allocation(query, &caps, NULL);
  if (GST_XPU_ASYNC_GET_CLASS(self)->changes_frames) {
    gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
    gst_query_add_allocation_meta(query, GST_VIDEO_CROP_META_API_TYPE, NULL);
    downstream = count_held_downstream(self, caps);
  } else {
    gst_pad_peer_query(priv->source, query);
    guint needed = xpu_pacer_frames_to_hold(priv->pacing.pacer, (gint64)frame_duration_of(caps));
    wanted = CLAMP(needed, LEAST_HELD, MOST_HELD);
  }
  guint granted = xpu_allocation_propose(
      &(XpuPoolOwner){.device = gst_xpu_element_device(self), .element = GST_ELEMENT(self)}, query,
      wanted + downstream);
  GST_INFO_OBJECT(self, "it wants to hold %u frames and downstream %u, and the pool allows %u", wanted,
                  downstream, granted);
  XPU_LOCKED(&priv->lock);
  priv->most_frames = CLAMP(granted, 1, wanted);
}

static gboolean sink_query(GstPad *pad, GstObject *parent, GstQuery *query)
{
  GstXpuAsync *self = GST_XPU_ASYNC(parent);
  if (GST_QUERY_IS_SERIALIZED(query) && !gst_xpu_async_drain(self))
    return FALSE;
  if (GST_QUERY_TYPE(query) == GST_QUERY_ACCEPT_CAPS)
    return gst_xpu_caps_accept(pad, query);
  if (GST_QUERY_TYPE(query) != GST_QUERY_ALLOCATION)
    return answer_query(pad, self, query);
  propose_allocation(self, query);
  return TRUE;
}

static gboolean source_query(GstPad *pad, GstObject *parent, GstQuery *query)
{
  GstXpuAsync *self = GST_XPU_ASYNC(parent);
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  if (GST_XPU_ASYNC_GET_CLASS(self)->see_query)
    GST_XPU_ASYNC_GET_CLASS(self)->see_query(self, query);
  if (!answer_query(pad, self, query))
    return FALSE;
  if (GST_QUERY_TYPE(query) == GST_QUERY_LATENCY) {
    XPU_LOCKED(&priv->lock);
    gboolean live;
    GstClockTime least, most;
    gst_query_parse_latency(query, &live, &least, &most);
    least += priv->latency.reported;
    /* It can store only the frames that it holds. Beyond that it skips, so the pipeline is still possible. */
    if (GST_CLOCK_TIME_IS_VALID(most))
      most = MAX(most + priv->most_frames * priv->frame_duration, least);
    GST_DEBUG_OBJECT(self, "adds %" GST_TIME_FORMAT " of latency", GST_TIME_ARGS(priv->latency.reported));
    gst_query_set_latency(query, live, least, most);
  }
  return TRUE;
}

static gboolean activate_source(GstPad *pad, GstObject *parent, GstPadMode mode, gboolean active)
{
  if (mode != GST_PAD_MODE_PUSH)
    return FALSE;
  set_flushing(GST_XPU_ASYNC(parent), !active);
  return active ? gst_pad_start_task(pad, push_next, parent, NULL) : gst_pad_stop_task(pad);
}

/* On the way down the source pad goes first, so the task has stopped by now. */
static gboolean activate_sink(GstPad *pad, GstObject *parent, GstPadMode mode, gboolean active)
{
  GstXpuAsync *self = GST_XPU_ASYNC(parent);
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  if (active || !is_flushing(self))
    return mode == GST_PAD_MODE_PUSH;
  GST_PAD_STREAM_LOCK(pad);
  discard_items(self);
  priv->negotiated = priv->has_had_caps = priv->is_broken = FALSE;
  gst_segment_init(&priv->segment, GST_FORMAT_UNDEFINED);
  GST_PAD_STREAM_UNLOCK(pad);
  XPU_LOCKED(&priv->lock);
  priv->latency = (XpuLatency){0};
  priv->most_frames = LEAST_HELD;
  return TRUE;
}

static GstPad *add_pad(GstElement *element, const char *name)
{
  GstPad *pad = gst_pad_new_from_template(gst_element_get_pad_template(element, name), name);
  gst_element_add_pad(element, pad);
  return pad;
}

/* Only now are the subclass's templates in reach. */
static void constructed(GObject *object)
{
  GstXpuAsyncPrivate *priv = PRIVATE(GST_XPU_ASYNC(object));
  G_OBJECT_CLASS(gst_xpu_async_parent_class)->constructed(object);
  priv->sink = add_pad(GST_ELEMENT(object), "sink");
  gst_pad_set_activatemode_function(priv->sink, activate_sink);
  gst_pad_set_chain_function(priv->sink, chain);
  gst_pad_set_event_function(priv->sink, sink_event);
  gst_pad_set_query_function(priv->sink, sink_query);
  priv->source = add_pad(GST_ELEMENT(object), "src");
  gst_pad_set_activatemode_function(priv->source, activate_source);
  gst_pad_set_event_function(priv->source, source_event);
  gst_pad_set_query_function(priv->source, source_query);
  gst_xpu_pacing_init(&priv->pacing, GST_ELEMENT(object), priv->sink, priv->source);
}

static void set_device(GstXpuElement *element, XpuDevice *device)
{
  GstXpuPacing *pacing = &PRIVATE(GST_XPU_ASYNC(element))->pacing;
  xpu_pacer_free(pacing->pacer);
  pacing->pacer =
      device ? xpu_pacer_new(xpu_device_info(device)->name, GST_XPU_ASYNC_GET_CLASS(element)->changes_frames)
             : NULL;
}

static void finalize(GObject *object)
{
  gst_xpu_pacing_clear(&PRIVATE(GST_XPU_ASYNC(object))->pacing);
  g_mutex_clear(&PRIVATE(GST_XPU_ASYNC(object))->lock);
  g_cond_clear(&PRIVATE(GST_XPU_ASYNC(object))->changed);
  G_OBJECT_CLASS(gst_xpu_async_parent_class)->finalize(object);
}

static void gst_xpu_async_class_init(GstXpuAsyncClass *klass)
{
  G_OBJECT_CLASS(klass)->constructed = constructed;
  G_OBJECT_CLASS(klass)->finalize = finalize;
  GST_XPU_ELEMENT_CLASS(klass)->set_device = set_device;
  gst_xpu_properties_install(
      klass, GstXpuAsync_private_offset,
      (GstXpuProperty[]){
          {offsetof(GstXpuAsyncPrivate, qos),
           g_param_spec_boolean(
               "qos", "QoS",
               "Do no work on frames that would be late for a display, or put a live source behind the clock",
               TRUE, GST_XPU_PLAYING)},
          {0}});
}

static void gst_xpu_async_init(GstXpuAsync *self)
{
  g_mutex_init(&PRIVATE(self)->lock);
  g_cond_init(&PRIVATE(self)->changed);
  PRIVATE(self)->flushing = TRUE;
  PRIVATE(self)->most_frames = LEAST_HELD;
}
