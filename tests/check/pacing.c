/* The pacer and the reported latency, on a simulated clock and a device that does one job at a time. */
#include "base/clock.h"
#include "pacing/latency.h"
#include "pacing/pacer.h"

#include <gst/check/gstcheck.h>

enum { MOST_STREAMS = 40, MOST_JOBS = 3, MOST_HELD = 16, SECONDS = 60 };
static const gint64 INTERVAL = XPU_SECOND / 30;

typedef struct {
  gint64 time, done, ticket; /* A skipped frame is done at 0. */
} Frame;

/* An element, as gstxpuasync.c drives its pacer. */
typedef struct {
  XpuPacer *pacer;
  gint64 cost, delay; /* of a frame on the device, and on its way here */
  gint64 next, waited;
  gboolean has_arrived, is_skipped;
  Frame held[MOST_HELD];
  int n_held, n_jobs, n_inferred, n_skipped;
  gint64 most_lag;
} Stream;

static void let_out(Stream *stream, gint64 now)
{
  while (stream->n_held && stream->held[0].done <= now) {
    xpu_pacer_end(stream->pacer, stream->held[0].ticket, now);
    stream->n_jobs -= stream->held[0].done != 0;
    stream->most_lag = MAX(stream->most_lag, now - stream->held[0].time - stream->delay);
    memmove(stream->held, stream->held + 1, --stream->n_held * sizeof *stream->held);
  }
}

static void let_in(Stream *stream, gint64 now, gint64 *device_free)
{
  guint room = CLAMP(xpu_pacer_frames_to_hold(stream->pacer, INTERVAL), MOST_JOBS + 1, MOST_HELD);
  while (stream->next + stream->delay <= now) {
    XpuArrival arrival = {
        .now = now, .time = stream->next, .clock = now, .is_live = TRUE, .waited = stream->waited};
    if (!stream->has_arrived) {
      xpu_pacer_note_arrival(stream->pacer, &arrival);
      stream->is_skipped = xpu_pacer_is_late(stream->pacer, &arrival);
      stream->has_arrived = TRUE;
      stream->waited = 0;
    }
    if (stream->n_held >= (int)room || (!stream->is_skipped && stream->n_jobs == MOST_JOBS)) {
      stream->waited += XPU_MILLISECOND;
      return;
    }
    Frame frame = {.time = stream->next};
    if (!stream->is_skipped) {
      frame.ticket = xpu_pacer_begin(stream->pacer, &arrival, TRUE);
      frame.done = *device_free = MAX(*device_free, now) + stream->cost;
    }
    stream->held[stream->n_held++] = frame;
    stream->n_jobs += !stream->is_skipped;
    stream->n_inferred += !stream->is_skipped;
    stream->n_skipped += stream->is_skipped;
    stream->next += INTERVAL;
    stream->has_arrived = FALSE;
  }
}

static void simulate(Stream *streams, int count)
{
  gint64 device_free = 0;
  for (int i = 0; i < count; i++) {
    streams[i].pacer = xpu_pacer_new("device", FALSE);
    streams[i].next = XPU_SECOND + i * XPU_MILLISECOND;
    xpu_pacer_note_cost(streams[i].pacer, streams[i].cost);
  }
  for (gint64 now = XPU_SECOND; now < (SECONDS + 1) * XPU_SECOND; now += XPU_MILLISECOND)
    for (int i = 0; i < count; i++) {
      let_out(&streams[i], now);
      let_in(&streams[i], now, &device_free);
    }
  for (int i = 0; i < count; i++)
    xpu_pacer_free(streams[i].pacer);
}

static const struct {
  int count, cost_ms;
} LOADS[] = {{1, 40}, {1, 100}, {1, 400}, {2, 100}, {4, 20}, {4, 200}, {16, 10}, {16, 50}, {40, 3}};

GST_START_TEST(streams_stay_near_the_clock_and_share_the_device)
{
  Stream streams[MOST_STREAMS] = {0};
  int count = LOADS[__i__].count, cost_ms = LOADS[__i__].cost_ms, fair = SECONDS * 1000 / cost_ms / count;
  for (int i = 0; i < count; i++)
    streams[i].cost = cost_ms * XPU_MILLISECOND;
  simulate(streams, count);
  for (int i = 0; i < count; i++) {
    fail_unless(streams[i].most_lag < XPU_SECOND * 5 / 4, "stream %d lags by %g s", i,
                (double)streams[i].most_lag / 1e9);
    fail_unless(streams[i].n_inferred > fair * 3 / 4, "stream %d gets %d of its %d", i, streams[i].n_inferred,
                fair);
  }
}
GST_END_TEST;

GST_START_TEST(lag_that_has_another_cause_costs_no_inference)
{
  Stream streams[] = {{.cost = 10 * XPU_MILLISECOND, .delay = 3 * XPU_SECOND},
                      {.cost = 20 * XPU_MILLISECOND}};
  simulate(streams, 2);
  fail_unless(!streams[0].n_skipped && !streams[1].n_skipped && streams[0].n_inferred > 50 * 30);
}
GST_END_TEST;

GST_START_TEST(latency_rises_at_once_and_falls_again)
{
  XpuLatency latency = {0};
  int n_changes = 0;
  for (gint64 frame = 0; frame < 900; frame++) {
    gint64 taken = frame == 100 ? XPU_SECOND : (10 + frame % 5) * XPU_MILLISECOND;
    n_changes += xpu_latency_note(&latency, frame * INTERVAL, taken);
    fail_unless(latency.reported >= taken &&
                (frame < 100 + 5 * 30 || latency.reported < 25 * XPU_MILLISECOND));
  }
  fail_unless_equals_int(n_changes, 3);
}
GST_END_TEST;

static Suite *pacing_suite(void)
{
  Suite *suite = suite_create("pacing");
  TCase *cases = tcase_create("pacing");
  suite_add_tcase(suite, cases);
  tcase_add_loop_test(cases, streams_stay_near_the_clock_and_share_the_device, 0, G_N_ELEMENTS(LOADS));
  tcase_add_test(cases, lag_that_has_another_cause_costs_no_inference);
  tcase_add_test(cases, latency_rises_at_once_and_falls_again);
  return suite;
}

GST_CHECK_MAIN(pacing)
