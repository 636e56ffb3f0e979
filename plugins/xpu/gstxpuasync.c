/* The pads of GstXpuAsync: what becomes of each frame, event and query that arrives. */
#include "gstxpuasyncqueue.h"
#include "gstxpucaps.h"
#include "gstxpuerror.h"
#include "gstxpurefusal.h"

#include "frames/allocation.h"

#define GST_CAT_DEFAULT xpu_log_category_of(self)

/* The frames that an element holds: one for each job, and the one that it pushes. Frames that are skipped
 * wait behind a slow job, so one that passes them on asks for more, up to half of what a V4L2 camera can
 * have. */
enum { LEAST_HELD = GST_XPU_MAX_JOBS + 1, MOST_HELD = 16 };

static const char *const SKIP_REASONS[XPU_N_SKIPS] = {
    [XPU_SKIP_INTERVAL] = "it is between inferences", [XPU_SKIP_BUSY] = "the device is busy",
    [XPU_SKIP_LATE] = "there is no time for it",      [XPU_SKIP_FLUSHED] = "it was flushed",
    [XPU_SKIP_STILL] = "the picture has not changed",
};

G_DEFINE_ABSTRACT_TYPE_WITH_PRIVATE(GstXpuAsync, gst_xpu_async, GST_TYPE_XPU_ELEMENT)

gboolean gst_xpu_async_wait_for_fences(GstXpuAsync *self, GstBuffer *frame, gboolean writes)
{
  return xpu_memory_wait(frame, writes, gst_xpu_async_is_flushing, self);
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
  if ((is_dropped ? gst_xpu_async_is_flushing(self) : !gst_xpu_async_wait_for_room(self, item)) ||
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
    gst_xpu_async_enqueue(PRIVATE(self), &item);
    return answer;
  }
  gst_mini_object_unref(item.object);
  if (item.kind == ITEM_WORKED_ON)
    xpu_stream_count_skip(gst_xpu_element_stream(self), XPU_SKIP_FLUSHED);
  if (error) {
    gst_xpu_async_drain(self); /* The frames before this one are not lost with it. */
    gst_xpu_async_post_error(self, error);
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
  gst_xpu_async_set_flushing(self, TRUE);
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
    gst_xpu_async_discard_items(self);
  if (!gst_pad_is_active(priv->source))
    return pushed;
  gst_xpu_async_set_flushing(self, FALSE);
  return gst_pad_start_task(priv->source, gst_xpu_async_push_next, self, NULL) && pushed;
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
  if (!gst_xpu_async_wait_for_room(self, &item) || (type == GST_EVENT_CAPS && !set_caps(self, event))) {
    gst_event_unref(event);
    return FALSE;
  }
  if (type == GST_EVENT_STREAM_START || type == GST_EVENT_SEGMENT)
    gst_xpu_async_forget_flow(priv, GST_FLOW_EOS);
  if (type == GST_EVENT_SEGMENT)
    gst_event_copy_segment(event, &priv->segment);
  if (type == GST_EVENT_CAPS && GST_XPU_ASYNC_GET_CLASS(self)->changes_frames) {
    gst_event_unref(event);
    return TRUE;
  }
  if (type == GST_EVENT_CAPS)
    item.object = GST_MINI_OBJECT(gst_xpu_caps_extend_event(self, event));
  gst_xpu_async_enqueue(priv, &item);
  return TRUE;
}

static gboolean source_event(GstPad *pad, GstObject *parent, GstEvent *event)
{
  if (GST_EVENT_TYPE(event) == GST_EVENT_RECONFIGURE)
    gst_xpu_async_forget_flow(PRIVATE(GST_XPU_ASYNC(parent)), GST_FLOW_NOT_LINKED);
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
  gst_xpu_async_set_flushing(GST_XPU_ASYNC(parent), !active);
  return active ? gst_pad_start_task(pad, gst_xpu_async_push_next, parent, NULL) : gst_pad_stop_task(pad);
}

/* On the way down the source pad goes first, so the task has stopped by now. */
static gboolean activate_sink(GstPad *pad, GstObject *parent, GstPadMode mode, gboolean active)
{
  GstXpuAsync *self = GST_XPU_ASYNC(parent);
  GstXpuAsyncPrivate *priv = PRIVATE(self);
  if (active || !gst_xpu_async_is_flushing(self))
    return mode == GST_PAD_MODE_PUSH;
  GST_PAD_STREAM_LOCK(pad);
  gst_xpu_async_discard_items(self);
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
  gst_xpu_async_private_offset = GstXpuAsync_private_offset;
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
