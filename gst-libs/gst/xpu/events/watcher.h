/* Follows tracks through zones and across lines, and says what they do. One thread at a time may use a
 * watcher. Times are in nanoseconds.
 *
 * An object enters a zone as soon as it is in it. It leaves, and it has crossed a line, only once it is a
 * margin beyond the border, so a box that trembles there makes no more events. */
#pragma once

#include "events/event.h"
#include "events/zones.h"

/* Where an object is. */
typedef struct {
  XpuPoint anchors[XPU_N_ANCHORS]; /* inside the picture */
  double size;                     /* the side of a square of its area, in pixels */
} XpuPosition;

typedef enum {
  XPU_SIGHTING_LISTED,    /* Its tracker still has it, and it has no object on this frame. */
  XPU_SIGHTING_PREDICTED, /* The detector skipped the frame, so the box is a guess. */
  XPU_SIGHTING_DETECTED,
  XPU_SIGHTING_ENDED,
} XpuSightingState;

/* What a frame says of a track. */
typedef struct {
  XpuSightingState state;
  XpuSubject subject; /* Only its track is set unless it has an object. */
  XpuPosition position;
  /* If it is ignored: the area, and the point that lies in it. That is of the object which it lies within, if
   * it is ignored for that one's sake. */
  const XpuRegion *ignored_in;
  XpuPoint ignored_at;
} XpuSighting;

typedef struct {
  double margin;   /* as a part of an object's size */
  guint64 max_age; /* for which a track that no frame lists is kept */
} XpuWatcherSettings;

typedef struct {
  guint64 time;
  XpuSize picture; /* upright */
  const XpuSighting *sightings;
  guint n_sightings;
  gboolean is_skipped; /* by a detector, so it proves no track gone */
} XpuWatcherFrame;

/* A zone's objects are the first; a line has its crossings by direction. */
typedef guint64 XpuRegionCounts[XPU_N_DIRECTIONS];

typedef struct XpuWatcher XpuWatcher;

/* It has no zones at first. */
XpuWatcher *xpu_watcher_new(void);
void xpu_watcher_free(XpuWatcher *watcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuWatcher, xpu_watcher_free)

/* These three append to @events. A zone or a line that keeps its name keeps its objects and its counts. */
void xpu_watcher_set_zones(XpuWatcher *watcher, XpuZones *zones, GArray *events);
void xpu_watcher_step(XpuWatcher *watcher, const XpuWatcherSettings *settings, const XpuWatcherFrame *frame,
                      GArray *events);
void xpu_watcher_end_tracks(XpuWatcher *watcher, GArray *events);

XpuZones *xpu_watcher_zones(const XpuWatcher *watcher);
/* One for each region. */
const XpuRegionCounts *xpu_watcher_counts(const XpuWatcher *watcher);
/* The box that a track last had, also a predicted one. NULL when the track is not known. */
const GstVideoRectangle *xpu_watcher_last_box(const XpuWatcher *watcher, guint64 track);
gboolean xpu_watcher_has_ignored_areas(const XpuWatcher *watcher);
/* The ignored area that such an object is in, or NULL. */
const XpuRegion *xpu_watcher_find_ignoring(const XpuWatcher *watcher, GQuark label,
                                           const XpuPosition *position);
/* Whether any zone or line is for objects with this label. */
gboolean xpu_watcher_wants(const XpuWatcher *watcher, GQuark label);
