#include "gstxpuasyncqueue.h"

#include "gstxpuerror.h"

#include "base/error.h"

#define GST_CAT_DEFAULT xpu_log_category_of(self)

/* Events take no slot on the device, but must not pile up behind a blocked sink either. */
enum { MAX_QUEUED_ITEMS = 64 };

int gst_xpu_async_private_offset;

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

void gst_xpu_async_post_error(GstXpuAsync *self, const GError *error)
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
    gst_xpu_async_post_error(self, error);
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

void gst_xpu_async_push_next(gpointer data)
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

gboolean gst_xpu_async_wait_for_room(GstXpuAsync *self, const Item *item)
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

gboolean gst_xpu_async_is_flushing(gpointer self)
{
  XPU_LOCKED(&PRIVATE(self)->lock);
  return PRIVATE(self)->flushing;
}

void gst_xpu_async_enqueue(GstXpuAsyncPrivate *priv, const Item *item)
{
  XPU_LOCKED(&priv->lock);
  g_queue_push_tail(&priv->items, g_memdup2(item, sizeof *item));
  priv->n_jobs += item->job != NULL;
  priv->n_frames += GST_IS_BUFFER(item->object);
  g_cond_broadcast(&priv->changed);
}

void gst_xpu_async_set_flushing(GstXpuAsync *self, gboolean flushing)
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

void gst_xpu_async_forget_flow(GstXpuAsyncPrivate *priv, GstFlowReturn flow)
{
  XPU_LOCKED(&priv->lock);
  priv->flow = priv->flow == flow ? GST_FLOW_OK : priv->flow;
}

void gst_xpu_async_discard_items(GstXpuAsync *self)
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
