/* Follows detected objects from frame to frame, in the manner of ByteTrack. One thread at a time may use a
 * tracker. Times are in nanoseconds. */
#pragma once

#include "tracking/appearance.h"
#include "tracking/motion.h"

/* The box of an oriented object, which has the centre of its upright one. */
typedef struct {
  double width, height;
  float angle; /* 0 for an upright object, and then the rest is not used */
} XpuTurnedBox;

typedef struct {
  XpuBox box; /* upright; one with no area is not tracked */
  GQuark label;
  float confidence; /* negative or NaN when the detector gives none */
  guint64 detector; /* one bit, or 0 for the lowest */
  XpuTurnedBox turned;
  XpuEmbedding embedding;
} XpuDetection;

typedef struct {
  guint64 max_age;       /* after its last detection, for which a lost track can be found again */
  guint min_hits;        /* detections in a row before a track gets an id */
  float start_threshold; /* weaker detections only continue tracks */
  guint64 max_absence;   /* as max_age, for finding it by its appearance */
  float max_distance;    /* between embeddings of one object, or 0 to learn that */
} XpuTrackerSettings;

/* To a @detector, the frame looks like one that it saw so long before. If it has skipped the frame, its
 * detections are repeats of those. */
typedef struct {
  guint64 detector, duration;
} XpuStillPicture;

typedef struct {
  guint64 time;
  const XpuDetection *detections;
  guint n_detections;
  guint64 skipped; /* the detectors that have not looked at it, and so have not missed their objects */
  const XpuStillPicture *still;
  guint n_still;
} XpuTrackerFrame;

typedef enum {
  XPU_TRACK_DETECTED,
  XPU_TRACK_PREDICTED, /* the frame was skipped, and the last one that was not had the object; or it is still
                        */
  XPU_TRACK_LOST,
  XPU_TRACK_ENDED, /* reported once */
} XpuTrackState;

typedef struct {
  guint64 id; /* from 1, and never used again */
  XpuTrackState state;
  guint detection;     /* its index in the frame, when detected */
  XpuBox expected;     /* where its motion puts it in this frame */
  XpuTurnedBox turned; /* as last detected, at the size of @expected */
  GQuark label;        /* that most of its detections have had */
  float confidence;    /* of its last detection */
  guint64 first_seen, last_seen;
} XpuTrack;

typedef struct XpuTracker XpuTracker;

XpuTracker *xpu_tracker_new(void);
void xpu_tracker_free(XpuTracker *tracker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuTracker, xpu_tracker_free)

/* Returns an XpuTrack for each track that has an id, oldest first. The array lasts until the next step. */
const GArray *xpu_tracker_step(XpuTracker *tracker, const XpuTrackerSettings *settings,
                               const XpuTrackerFrame *frame);
/* The same scene goes on at another resolution. */
void xpu_tracker_scale(XpuTracker *tracker, double x_factor, double y_factor);
/* Drops every track. */
void xpu_tracker_reset(XpuTracker *tracker);
