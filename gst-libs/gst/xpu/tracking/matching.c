/* Which detection is which track's. */
#include "tracking/assignment.h"
#include "tracking/boxes.h"
#include "tracking/private.h"

#include <math.h>

/* The IoU above which boxes with different labels are one object: a track's and a detection's, and two
 * detections of one frame. A rider and a bicycle stay below both. */
static const double RELABELLED_OVERLAP = 0.6, DUPLICATE_OVERLAP = 0.8;
/* What a full likeness adds to a pair's IoU, and a full unlikeness takes from it. Where a lost track is
 * expected is less sure. */
static const double LIKENESS_WEIGHT = 0.5, LOST_LIKENESS_WEIGHT = 1;
/* In its own sizes: how far an object that looks right may be from where it was last seen, at once and for
 * each second since. */
static const double FIRST_REACH = 1, REACH_SPEED = 4;

enum { ESTABLISHED = 1, LOST = 2, TENTATIVE = 4, ABSENT = 8 /* lost for longer than max_age */ };

typedef struct {
  guint tracks; /* the kinds that take part */
  gboolean weak;
  double min_overlap;
  double margin;           /* added to each side of both boxes, as a part of their size */
  gboolean needs_likeness; /* in place of an overlap */
} Pass;

/* Each takes what those before it left. The first two and the fourth are ByteTrack's. The last is for an
 * object that moves by about its own size between inferences, and so would never have its speed learnt. */
static const Pass PASSES[] = {
    {.tracks = ESTABLISHED | LOST, .min_overlap = 0.2},
    {.tracks = ESTABLISHED, .weak = TRUE, .min_overlap = 0.5},
    {.tracks = ESTABLISHED | LOST | ABSENT, .needs_likeness = TRUE},
    {.tracks = TENTATIVE, .min_overlap = 0.3},
    {.tracks = ESTABLISHED | TENTATIVE, .min_overlap = 0.2, .margin = 0.5},
};

static XpuBox widen(const XpuBox *box, double margin)
{
  return (XpuBox){box->x - margin * box->width, box->y - margin * box->height, box->width * (1 + 2 * margin),
                  box->height * (1 + 2 * margin)};
}

/* From 1 down to a half. Two long objects that cross have much the same upright box. */
static double alignment(const XpuTurnedBox *a, const XpuTurnedBox *b)
{
  if (a->angle == 0 || b->angle == 0)
    return 1;
  double quarter = (a->width < a->height) != (b->width < b->height) ? G_PI_2 : 0;
  return 1 - fabs(sin(a->angle - b->angle + quarter)) / 2;
}

static float strength_of(const XpuDetection *found)
{
  return found->confidence >= 0 ? found->confidence : 1;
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
      step->taken[d] = is_better && other->label != found->label &&
                       detector_of(other) == detector_of(found) &&
                       xpu_box_overlap(other->box, found->box) * alignment(&other->turned, &found->turned) >
                           DUPLICATE_OVERLAP;
    }
  }
}

/* 1 for a label that the track has, a half for another where the boxes agree, and else 0. */
static double label_weight(const Track *track, const XpuDetection *found)
{
  if (found->label == track->facts.label || found->label == track->last_label)
    return 1;
  double agreement =
      xpu_box_overlap(track->facts.expected, found->box) * alignment(&track->turned, &found->turned);
  return detector_of(found) == track->detector && agreement > RELABELLED_OVERLAP ? 0.5 : 0;
}

/* 0 for a track that this frame has settled. */
static guint kind_of(const Step *step, const Track *track)
{
  if (track->facts.state == XPU_TRACK_PREDICTED)
    return track->facts.id ? ESTABLISHED : TENTATIVE;
  if (track->facts.state != XPU_TRACK_LOST)
    return 0;
  return track->age > step->settings->max_age ? ABSENT : LOST;
}

/* What touches this may be the track's object. */
static XpuBox search_area(const Track *track, const Pass *pass)
{
  if (!pass->needs_likeness)
    return widen(&track->facts.expected, track->appearance.values ? FIRST_REACH : pass->margin);
  XpuBox last = xpu_motion_predict(&track->motion, 0);
  double reach = (FIRST_REACH + REACH_SPEED * seconds_unseen(track)) * sqrt(last.width * last.height);
  return (XpuBox){last.x - reach, last.y - reach, last.width + 2 * reach, last.height + 2 * reach};
}

/* They may be matched if it is above 0. */
static double gain_of(const XpuTracker *tracker, const Step *step, const Pass *pass, const Track *track,
                      const XpuDetection *found)
{
  gboolean is_lost = track->facts.state == XPU_TRACK_LOST;
  double weight = label_weight(track, found) * alignment(&track->turned, &found->turned);
  if (weight == 0 || (is_lost && is_repeat(step->frame, found)))
    return 0;
  /* A weak detection is mostly of an object that is half hidden, and shows what hides it. */
  double likeness = pass->weak ? 0 : xpu_tracker_likeness(tracker, step, track, found);
  if (pass->needs_likeness)
    return weight * likeness;
  double excess =
      xpu_box_overlap(widen(&track->facts.expected, pass->margin), widen(&found->box, pass->margin)) -
      pass->min_overlap;
  if (pass->margin > 0) /* Nothing else has claimed either, and an object may have turned its other side. */
    likeness = MAX(likeness, 0);
  return weight * (excess + likeness * (is_lost ? LOST_LIKENESS_WEIGHT : LIKENESS_WEIGHT));
}

static void run_pass(XpuTracker *tracker, const Step *step, const Pass *pass, XpuTakeMatch *take)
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
    if (!(kind_of(step, track) & pass->tracks) || (pass->needs_likeness && !track->appearance.values))
      continue;
    XpuBox area = search_area(track, pass);
    const GArray *near = xpu_box_index_find(index, &area);
    for (guint i = 0; i < near->len; i++) {
      guint d = numbers[g_array_index(near, guint, i)];
      XpuPair pair = {.row = t, .column = d, .gain = gain_of(tracker, step, pass, track, &detections[d])};
      if (pair.gain > 0)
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
      take(tracker, step, track_at(tracker, t), chosen[t]);
}

void xpu_tracker_match(XpuTracker *tracker, const Step *step, XpuTakeMatch *take)
{
  pass_over_duplicates(step);
  for (guint i = 0; i < G_N_ELEMENTS(PASSES); i++)
    run_pass(tracker, step, &PASSES[i], take);
}
