#include "tracking/tracker.h"

#include "tracking/assignment.h"
#include "tracking/boxes.h"
#include "tracking/votes.h"

#include <math.h>

static const guint64 SECOND = 1000000000;
/* The IoU above which boxes with different labels are one object: a track's and a detection's, and two
 * detections of one frame. A rider and a bicycle stay below both. */
static const double RELABELLED_OVERLAP = 0.6, DUPLICATE_OVERLAP = 0.8;
/* An object that the detector misses so often in a row is gone, even if the picture has not changed. */
enum { MOST_MISSES_AT_REST = 3 };

typedef struct {
  XpuTrack facts; /* with an id of 0 until it has enough hits */
  XpuMotion motion;
  guint64 age; /* since its last detection */
  guint hits, misses;
  gboolean rests; /* The picture has not changed since it was there. */
  XpuVotes votes;
  GQuark last_label;   /* of its last detection */
  guint64 detector;    /* the same */
  XpuTurnedBox turned; /* the same, in units of the root of its upright box's area */
} Track;

struct XpuTracker {
  GArray *tracks, *report, *pairs;
  guint64 time, last_id;
};

enum { ESTABLISHED = 1, LOST = 2, TENTATIVE = 4 };

typedef struct {
  guint tracks; /* the kinds that take part */
  gboolean weak;
  double min_overlap;
  double margin; /* added to each side of both boxes, as a part of their size */
} Pass;

/* Each takes what those before it left. The first three are ByteTrack's. The last is for an object that moves
 * by about its own size between inferences, and so would never have its speed learnt. */
static const Pass PASSES[] = {
    {ESTABLISHED | LOST, FALSE, 0.2, 0},
    {ESTABLISHED, TRUE, 0.5, 0},
    {TENTATIVE, FALSE, 0.3, 0},
    {ESTABLISHED | TENTATIVE, FALSE, 0.2, 0.5},
};

typedef struct {
  const XpuTrackerSettings *settings;
  const XpuTrackerFrame *frame;
  gboolean *taken; /* for each detection: by a track, or by a better detection of its object */
} Step;

XpuTracker *xpu_tracker_new(void)
{
  XpuTracker *tracker = g_new0(XpuTracker, 1);
  tracker->tracks = g_array_new(FALSE, FALSE, sizeof(Track));
  tracker->report = g_array_new(FALSE, FALSE, sizeof(XpuTrack));
  tracker->pairs = g_array_new(FALSE, FALSE, sizeof(XpuPair));
  return tracker;
}

void xpu_tracker_free(XpuTracker *tracker)
{
  if (!tracker)
    return;
  g_array_unref(tracker->tracks);
  g_array_unref(tracker->report);
  g_array_unref(tracker->pairs);
  g_free(tracker);
}

static Track *track_at(const XpuTracker *tracker, guint index)
{
  return &g_array_index(tracker->tracks, Track, index);
}

static double seconds_unseen(const Track *track)
{
  return (double)track->age / (double)SECOND;
}

static XpuBox widen(const XpuBox *box, double margin)
{
  return (XpuBox){box->x - margin * box->width, box->y - margin * box->height, box->width * (1 + 2 * margin),
                  box->height * (1 + 2 * margin)};
}

static double overlap(XpuBox a, XpuBox b)
{
  double width = MIN(a.x + a.width, b.x + b.width) - MAX(a.x, b.x);
  double height = MIN(a.y + a.height, b.y + b.height) - MAX(a.y, b.y);
  if (width <= 0 || height <= 0)
    return 0;
  return width * height / (a.width * a.height + b.width * b.height - width * height);
}

static XpuTurnedBox scale_turned(XpuTurnedBox turned, double factor)
{
  return (XpuTurnedBox){turned.width * factor, turned.height * factor, turned.angle};
}

/* From 1 down to a half. Two long objects that cross have much the same upright box. */
static double alignment(const XpuTurnedBox *a, const XpuTurnedBox *b)
{
  if (a->angle == 0 || b->angle == 0)
    return 1;
  double quarter = (a->width < a->height) != (b->width < b->height) ? G_PI_2 : 0;
  return 1 - fabs(sin(a->angle - b->angle + quarter)) / 2;
}

static guint64 detector_of(const XpuDetection *found)
{
  return MAX(found->detector, 1);
}

static float strength_of(const XpuDetection *found)
{
  return found->confidence >= 0 ? found->confidence : 1;
}

static const XpuStillPicture *find_still(const XpuTrackerFrame *frame, guint64 detector)
{
  for (guint i = 0; i < frame->n_still; i++)
    if (frame->still[i].detector == detector)
      return &frame->still[i];
  return NULL;
}

/* It takes its track's id, and is no evidence of anything. */
static gboolean is_repeat(const XpuTrackerFrame *frame, const XpuDetection *found)
{
  return found->detector & frame->skipped && find_still(frame, found->detector);
}

static gboolean has_several_labels(const XpuTrackerFrame *frame)
{
  for (guint d = 1; d < frame->n_detections; d++)
    if (frame->detections[d].label != frame->detections[0].label)
      return TRUE;
  return FALSE;
}

/* Detectors suppress boxes within each class, so one that is in doubt gives an object once for each label. */
static void pass_over_duplicates(const Step *step)
{
  const XpuDetection *detections = step->frame->detections;
  if (!has_several_labels(step->frame))
    return;
  g_autofree XpuBox *boxes = g_new(XpuBox, step->frame->n_detections);
  for (guint d = 0; d < step->frame->n_detections; d++)
    boxes[d] = detections[d].box;
  g_autoptr(XpuBoxIndex) index = xpu_box_index_new(boxes, step->frame->n_detections);
  for (guint d = 0; d < step->frame->n_detections; d++) {
    const XpuDetection *found = &detections[d];
    const GArray *near = xpu_box_index_find(index, &found->box);
    for (guint i = 0; i < near->len && !step->taken[d]; i++) {
      const XpuDetection *other = &detections[g_array_index(near, guint, i)];
      gboolean is_better = strength_of(other) > strength_of(found) ||
                           (strength_of(other) == strength_of(found) && other < found);
      step->taken[d] =
          is_better && other->label != found->label && detector_of(other) == detector_of(found) &&
          overlap(other->box, found->box) * alignment(&other->turned, &found->turned) > DUPLICATE_OVERLAP;
    }
  }
}

/* 1 for a label that the track has, a half for another where the boxes agree, and else 0. */
static double label_weight(const Track *track, const XpuDetection *found)
{
  if (found->label == track->facts.label || found->label == track->last_label)
    return 1;
  double agreement = overlap(track->facts.expected, found->box) * alignment(&track->turned, &found->turned);
  return detector_of(found) == track->detector && agreement > RELABELLED_OVERLAP ? 0.5 : 0;
}

static gboolean is_available(const Step *step, guint index, gboolean weak)
{
  const XpuDetection *found = &step->frame->detections[index];
  gboolean is_weak = found->confidence >= 0 && found->confidence < step->settings->start_threshold;
  return !step->taken[index] && is_weak == weak && found->box.width > 0 && found->box.height > 0;
}

/* 0 for a track that this frame has settled. */
static guint kind_of(const Track *track)
{
  if (track->facts.state == XPU_TRACK_PREDICTED)
    return track->facts.id ? ESTABLISHED : TENTATIVE;
  return track->facts.state == XPU_TRACK_LOST ? LOST : 0;
}

static void record_hit(XpuTracker *tracker, const Step *step, Track *track, guint detection)
{
  const XpuDetection *found = &step->frame->detections[detection];
  step->taken[detection] = TRUE;
  track->facts.state = XPU_TRACK_DETECTED;
  track->facts.detection = detection;
  if (is_repeat(step->frame, found))
    return;
  if (track->hits)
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

static void run_pass(XpuTracker *tracker, const Step *step, const Pass *pass)
{
  const XpuDetection *detections = step->frame->detections;
  g_autofree XpuBox *boxes = g_new(XpuBox, step->frame->n_detections + 1);
  g_autofree guint *numbers = g_new(guint, step->frame->n_detections + 1);
  guint n_available = 0;
  for (guint d = 0; d < step->frame->n_detections; d++)
    if (is_available(step, d, pass->weak)) {
      boxes[n_available] = widen(&detections[d].box, pass->margin);
      numbers[n_available++] = d;
    }
  g_autoptr(XpuBoxIndex) index = xpu_box_index_new(boxes, n_available);
  g_array_set_size(tracker->pairs, 0);
  for (guint t = 0; t < tracker->tracks->len; t++) {
    const Track *track = track_at(tracker, t);
    if (!(kind_of(track) & pass->tracks))
      continue;
    XpuBox expected = widen(&track->facts.expected, pass->margin);
    const GArray *near = xpu_box_index_find(index, &expected);
    for (guint i = 0; i < near->len; i++) {
      guint at = g_array_index(near, guint, i);
      XpuPair pair = {t, numbers[at], overlap(expected, boxes[at]) - pass->min_overlap};
      const XpuDetection *found = &detections[pair.column];
      pair.gain *= alignment(&track->turned, &found->turned) * label_weight(track, found);
      if (pair.gain > 0 && !(kind_of(track) == LOST && is_repeat(step->frame, found)))
        g_array_append_val(tracker->pairs, pair);
    }
  }
  if (!tracker->pairs->len)
    return;
  g_autofree int *chosen =
      xpu_assignment_solve(&g_array_index(tracker->pairs, XpuPair, 0), tracker->pairs->len,
                           tracker->tracks->len, step->frame->n_detections);
  for (guint t = 0; t < tracker->tracks->len; t++)
    if (chosen[t] >= 0)
      record_hit(tracker, step, track_at(tracker, t), chosen[t]);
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
    if (rewound || (track->facts.state == XPU_TRACK_LOST && track->age > step->settings->max_age))
      track->facts.state = XPU_TRACK_ENDED;
    else if (track->facts.state == XPU_TRACK_DETECTED)
      track->facts.state = XPU_TRACK_PREDICTED;
  }
}

static void record_misses(XpuTracker *tracker, const Step *step)
{
  for (guint t = 0; t < tracker->tracks->len; t++) {
    Track *track = track_at(tracker, t);
    gboolean kept = track->facts.id && track->age <= step->settings->max_age;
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
    const Track *track = track_at(tracker, t);
    if (track->facts.id)
      g_array_append_val(tracker->report, track->facts);
    if (track->facts.state != XPU_TRACK_ENDED)
      *track_at(tracker, kept++) = *track;
  }
  g_array_set_size(tracker->tracks, kept);
}

const GArray *xpu_tracker_step(XpuTracker *tracker, const XpuTrackerSettings *settings,
                               const XpuTrackerFrame *frame)
{
  g_autofree gboolean *taken = g_new0(gboolean, frame->n_detections);
  Step step = {settings, frame, taken};
  advance(tracker, &step);
  pass_over_duplicates(&step);
  for (guint i = 0; i < G_N_ELEMENTS(PASSES); i++)
    run_pass(tracker, &step, &PASSES[i]);
  record_misses(tracker, &step);
  start_tracks(tracker, &step);
  report_and_prune(tracker);
  return tracker->report;
}

void xpu_tracker_scale(XpuTracker *tracker, double x_factor, double y_factor)
{
  for (guint t = 0; t < tracker->tracks->len; t++)
    xpu_motion_scale(&track_at(tracker, t)->motion, x_factor, y_factor);
}

void xpu_tracker_reset(XpuTracker *tracker)
{
  g_array_set_size(tracker->tracks, 0);
}
