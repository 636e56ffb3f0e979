/* What the parts of the tracker share. */
#pragma once

#include "tracking/tracker.h"
#include "tracking/votes.h"

static const guint64 SECOND = 1000000000;

typedef struct {
  XpuTrack facts; /* with an id of 0 until it has enough hits */
  XpuMotion motion;
  guint64 age; /* since its last detection */
  guint hits, misses;
  gboolean rests; /* The picture has not changed since it was there. */
  XpuVotes votes;
  XpuAppearance appearance;
  GQuark last_label;   /* of its last detection */
  guint64 detector;    /* the same */
  XpuTurnedBox turned; /* the same, in units of the root of its upright box's area */
} Track;

struct XpuTracker {
  GArray *tracks, *report, *pairs;
  GHashTable *distances; /* from labels to XpuDistances */
  guint64 time, last_id, n_steps;
};

typedef struct {
  const XpuTrackerSettings *settings;
  const XpuTrackerFrame *frame;
  gboolean *taken; /* for each detection: by a track, or by a better detection of its object */
} Step;

static inline Track *track_at(const XpuTracker *tracker, guint index)
{
  return &g_array_index(tracker->tracks, Track, index);
}

static inline double seconds_unseen(const Track *track)
{
  return (double)track->age / (double)SECOND;
}

static inline guint64 detector_of(const XpuDetection *found)
{
  return MAX(found->detector, 1);
}

static inline const XpuStillPicture *find_still(const XpuTrackerFrame *frame, guint64 detector)
{
  for (guint i = 0; i < frame->n_still; i++)
    if (frame->still[i].detector == detector)
      return &frame->still[i];
  return NULL;
}

/* It takes its track's id, and is no evidence of anything. */
static inline gboolean is_repeat(const XpuTrackerFrame *frame, const XpuDetection *found)
{
  return found->detector & frame->skipped && find_still(frame, found->detector);
}

static inline gboolean is_weak(const Step *step, const XpuDetection *found)
{
  return found->confidence >= 0 && found->confidence < step->settings->start_threshold;
}

static inline gboolean is_available(const Step *step, guint index, gboolean weak)
{
  const XpuDetection *found = &step->frame->detections[index];
  return !step->taken[index] && is_weak(step, found) == weak && found->box.width > 0 && found->box.height > 0;
}

/* Calls @take for each track that has a @detection, which marks both as settled. */
typedef void XpuTakeMatch(XpuTracker *tracker, const Step *step, Track *track, guint detection);
void xpu_tracker_match(XpuTracker *tracker, const Step *step, XpuTakeMatch *take);

/* See xpu_distances_likeness(). */
double xpu_tracker_likeness(const XpuTracker *tracker, const Step *step, const Track *track,
                            const XpuDetection *found);
/* After the frame's matches. */
void xpu_tracker_learn_appearances(XpuTracker *tracker, const Step *step);
