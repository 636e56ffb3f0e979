#include "tracking/tracker.h"

#include "tracking/assignment.h"
#include "tracking/boxes.h"
#include "tracking/private.h"

#include <math.h>

/* An object that the detector misses so often in a row is gone, even if the picture has not changed. */
enum { MOST_MISSES_AT_REST = 3 };

XpuTracker *xpu_tracker_new(void)
{
  XpuTracker *tracker = g_new0(XpuTracker, 1);
  tracker->tracks = g_array_new(FALSE, FALSE, sizeof(Track));
  tracker->report = g_array_new(FALSE, FALSE, sizeof(XpuTrack));
  tracker->pairs = g_array_new(FALSE, FALSE, sizeof(XpuPair));
  tracker->distances = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  return tracker;
}

void xpu_tracker_free(XpuTracker *tracker)
{
  if (!tracker)
    return;
  xpu_tracker_reset(tracker);
  g_hash_table_unref(tracker->distances);
  g_array_unref(tracker->tracks);
  g_array_unref(tracker->report);
  g_array_unref(tracker->pairs);
  g_free(tracker);
}

static XpuTurnedBox scale_turned(XpuTurnedBox turned, double factor)
{
  return (XpuTurnedBox){turned.width * factor, turned.height * factor, turned.angle};
}

static gboolean has_expired(const Step *step, const Track *track)
{
  return track->age > step->settings->max_age &&
         (!track->appearance.values || track->age > step->settings->max_absence);
}

static void record_hit(XpuTracker *tracker, const Step *step, Track *track, guint detection)
{
  const XpuDetection *found = &step->frame->detections[detection];
  step->taken[detection] = TRUE;
  track->facts.state = XPU_TRACK_DETECTED;
  track->facts.detection = detection;
  if (is_repeat(step->frame, found))
    return;
  /* One that was found by its looks alone has not kept to its course. */
  gboolean has_jumped = xpu_box_overlap(track->facts.expected, found->box) == 0 &&
                        xpu_tracker_likeness(tracker, step, track, found) > 0;
  if (track->hits && !has_jumped)
    xpu_motion_update(&track->motion, seconds_unseen(track), &found->box);
  else
    xpu_motion_init(&track->motion, &found->box);
  track->age = track->misses = 0;
  track->facts.confidence = found->confidence;
  track->facts.label = xpu_votes_cast(&track->votes, found->label);
  track->last_label = found->label;
  track->detector = detector_of(found);
  track->turned = scale_turned(found->turned, 1 / sqrt(found->box.width * found->box.height));
  track->facts.last_seen = step->frame->time;
  if (!track->facts.id && ++track->hits >= step->settings->min_hits)
    track->facts.id = ++tracker->last_id;
}

/* An object that was in a picture which has not changed is still there, whatever the detector last said. */
static void keep_at_rest(Track *track, const XpuTrackerFrame *frame)
{
  const XpuStillPicture *still = find_still(frame, track->detector);
  if (!still) {
    track->rests &= (track->detector & frame->skipped) != 0;
    return;
  }
  guint64 since = frame->time - MIN(still->duration, frame->time);
  track->rests |= track->facts.first_seen <= since && since <= track->facts.last_seen;
  track->rests &= track->misses < MOST_MISSES_AT_REST;
  if (!track->rests)
    return;
  XpuBox box = xpu_motion_predict(&track->motion, 0);
  xpu_motion_init(&track->motion, &box);
  track->age = 0;
  track->facts.state = XPU_TRACK_PREDICTED;
}

/* Timestamps that step back a little are jitter. Further back, it is another scene. */
static void advance(XpuTracker *tracker, const Step *step)
{
  guint64 time = step->frame->time, elapsed = time > tracker->time ? time - tracker->time : 0;
  gboolean rewound = time < tracker->time && tracker->time - time > SECOND;
  tracker->time = time;
  for (guint t = 0; t < tracker->tracks->len; t++) {
    Track *track = track_at(tracker, t);
    track->age += elapsed;
    keep_at_rest(track, step->frame);
    track->facts.expected = xpu_motion_predict(&track->motion, seconds_unseen(track));
    const XpuBox *expected = &track->facts.expected;
    track->facts.turned = scale_turned(track->turned, sqrt(fmax(expected->width * expected->height, 0)));
    if (rewound || (track->facts.state == XPU_TRACK_LOST && has_expired(step, track)))
      track->facts.state = XPU_TRACK_ENDED;
    else if (track->facts.state == XPU_TRACK_DETECTED)
      track->facts.state = XPU_TRACK_PREDICTED;
  }
}

static void record_misses(XpuTracker *tracker, const Step *step)
{
  for (guint t = 0; t < tracker->tracks->len; t++) {
    Track *track = track_at(tracker, t);
    gboolean kept = track->facts.id && !has_expired(step, track);
    if (track->facts.state != XPU_TRACK_PREDICTED || track->detector & step->frame->skipped)
      continue;
    if (++track->misses >= MOST_MISSES_AT_REST || !track->rests || !track->facts.id)
      track->facts.state = kept ? XPU_TRACK_LOST : XPU_TRACK_ENDED;
  }
}

static void start_tracks(XpuTracker *tracker, const Step *step)
{
  for (guint d = 0; d < step->frame->n_detections; d++) {
    const XpuDetection *found = &step->frame->detections[d];
    if (!is_available(step, d, FALSE) || is_repeat(step->frame, found))
      continue;
    Track track = {.facts = {.expected = found->box, .first_seen = step->frame->time}};
    record_hit(tracker, step, &track, d);
    g_array_append_val(tracker->tracks, track);
  }
}

static void report_and_prune(XpuTracker *tracker)
{
  guint kept = 0;
  g_array_set_size(tracker->report, 0);
  for (guint t = 0; t < tracker->tracks->len; t++) {
    Track *track = track_at(tracker, t);
    if (track->facts.id)
      g_array_append_val(tracker->report, track->facts);
    if (track->facts.state != XPU_TRACK_ENDED)
      *track_at(tracker, kept++) = *track;
    else
      xpu_appearance_clear(&track->appearance);
  }
  g_array_set_size(tracker->tracks, kept);
}

const GArray *xpu_tracker_step(XpuTracker *tracker, const XpuTrackerSettings *settings,
                               const XpuTrackerFrame *frame)
{
  g_autofree gboolean *taken = g_new0(gboolean, frame->n_detections);
  Step step = {settings, frame, taken};
  advance(tracker, &step);
  xpu_tracker_match(tracker, &step, record_hit);
  record_misses(tracker, &step);
  start_tracks(tracker, &step);
  xpu_tracker_learn_appearances(tracker, &step);
  report_and_prune(tracker);
  tracker->n_steps++;
  return tracker->report;
}

void xpu_tracker_scale(XpuTracker *tracker, double x_factor, double y_factor)
{
  for (guint t = 0; t < tracker->tracks->len; t++)
    xpu_motion_scale(&track_at(tracker, t)->motion, x_factor, y_factor);
}

void xpu_tracker_reset(XpuTracker *tracker)
{
  for (guint t = 0; t < tracker->tracks->len; t++)
    xpu_appearance_clear(&track_at(tracker, t)->appearance);
  g_array_set_size(tracker->tracks, 0);
}
