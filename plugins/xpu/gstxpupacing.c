#include "gstxpupacing.h"

#include "gstxputopology.h"

#include "base/clock.h"
#include "base/lock.h"

/* A new branch sends a reconfigure event, but one that is removed does not. */
static const gint64 TOPOLOGY_LIFETIME = XPU_SECOND;

void gst_xpu_pacing_init(GstXpuPacing *pacing, GstElement *element, GstPad *sink, GstPad *source)
{
  *pacing = (GstXpuPacing){.element = element, .sink = sink, .source = source};
  g_mutex_init(&pacing->lock);
}

void gst_xpu_pacing_clear(GstXpuPacing *pacing)
{
  g_mutex_clear(&pacing->lock);
}

void gst_xpu_pacing_reset(GstXpuPacing *pacing)
{
  XPU_LOCKED(&pacing->lock);
  pacing->knows_liveness = pacing->has_qos = FALSE;
  pacing->topology_expires = 0;
}

/* The pipeline's running time, or -1 unless it plays. With no clock, time stands still. */
static gint64 read_clock(const GstXpuPacing *pacing)
{
  GST_OBJECT_LOCK(pacing->element);
  gboolean is_playing = GST_STATE(pacing->element) == GST_STATE_PLAYING;
  GST_OBJECT_UNLOCK(pacing->element);
  if (!is_playing)
    return -1;
  GstClockTime time = gst_element_get_current_running_time(pacing->element);
  return GST_CLOCK_TIME_IS_VALID(time) ? (gint64)time : 0;
}

static gboolean note_qos(GstXpuPacing *pacing, GstEvent *event)
{
  GstClockTimeDiff lateness;
  GstClockTime time;
  gst_event_parse_qos(event, NULL, NULL, &lateness, &time);
  gint64 now = xpu_now(), clock = read_clock(pacing);
  g_mutex_lock(&pacing->lock);
  if (now >= pacing->topology_expires) {
    g_mutex_unlock(&pacing->lock);
    gboolean obeys = gst_xpu_topology_feeds_only_displays(pacing->source);
    gboolean forwards = obeys && gst_xpu_topology_is_fed_only_for_displays(pacing->sink);
    g_mutex_lock(&pacing->lock);
    pacing->obeys_qos = obeys;
    pacing->forwards_qos = forwards;
    pacing->topology_expires = now + TOPOLOGY_LIFETIME;
  }
  /* A sink tells of a frame when it has shown it, or has found it late. */
  pacing->has_qos = time < G_MAXINT64 / 2 && lateness < G_MAXINT64 / 2 && clock >= 0;
  pacing->was_late = lateness > 0;
  pacing->shown = pacing->has_qos ? (gint64)time + MAX(lateness, 0) : 0;
  pacing->shown_at = clock;
  gboolean forwards = pacing->forwards_qos;
  g_mutex_unlock(&pacing->lock);
  return forwards;
}

gboolean gst_xpu_pacing_note_event(GstXpuPacing *pacing, GstEvent *event)
{
  if (GST_EVENT_TYPE(event) == GST_EVENT_QOS)
    return note_qos(pacing, event);
  if (GST_EVENT_TYPE(event) == GST_EVENT_RECONFIGURE)
    gst_xpu_pacing_reset(pacing);
  if (GST_EVENT_TYPE(event) == GST_EVENT_LATENCY) {
    XPU_LOCKED(&pacing->lock);
    pacing->knows_liveness = FALSE;
  }
  return TRUE;
}

gboolean gst_xpu_pacing_describe(GstXpuPacing *pacing, GstClockTime time, XpuArrival *arrival)
{
  gint64 clock = time < G_MAXINT64 / 2 ? read_clock(pacing) : -1;
  if (clock < 0)
    return FALSE;
  g_mutex_lock(&pacing->lock);
  if (!pacing->knows_liveness) {
    gboolean is_live = FALSE;
    g_mutex_unlock(&pacing->lock);
    gboolean knows = gst_xpu_topology_find_liveness(pacing->sink, &is_live);
    g_mutex_lock(&pacing->lock);
    pacing->knows_liveness = knows;
    pacing->is_live = is_live;
  }
  *arrival = (XpuArrival){.now = xpu_now(),
                          .time = (gint64)time,
                          .clock = clock,
                          .is_live = pacing->is_live,
                          .has_display = pacing->has_qos,
                          .obeys_display = pacing->has_qos && pacing->obeys_qos,
                          .shown = pacing->shown + MAX(clock - pacing->shown_at, 0),
                          .was_late = pacing->was_late};
  g_mutex_unlock(&pacing->lock);
  return TRUE;
}

gint64 gst_xpu_pacing_lag(GstXpuPacing *pacing, gint64 time)
{
  gint64 clock = read_clock(pacing);
  return clock > 0 ? MAX(clock - time, 0) : -1;
}
