/* What an xpuevents tells the elements downstream with each frame: xpujson its events, and xpuoverlay its
 * zones and counts. It is a meta with no tags, so that elements keep it. */
#pragma once

#include "analytics/geometry.h"
#include "events/journal.h"
#include "events/watcher.h"

/* It holds a reference to each thing, and none of them changes. */
typedef struct {
  XpuJournal *journal;
  guint64 serial;         /* of its last entry when the frame left */
  XpuJournalEntry *entry; /* the frame's own, or NULL */

  XpuZones *zones;
  GBytes *counts;  /* XpuRegionCounts, one for each region */
  GArray *removed; /* XpuRemoved, or NULL */

  /* See xpu_bulletin_to_frame(). */
  XpuOrientation orientation;
  gboolean knows_original, was_broken;
  XpuAffine to_original; /* from the unit square that stands for what was visible */
} XpuBulletin;

/* An object that was in an ignored area. It must still be hidden. */
typedef struct {
  double box[4]; /* left, top, right and bottom, in fractions of the upright picture */
  GQuark label;
  guint64 detector;
} XpuRemoved;

/* Takes references of its own, and works out the way to the original. @frame is writable and settled. */
void xpu_bulletin_add(GstBuffer *frame, const XpuBulletin *bulletin);
/* Gives them from upstream down. *@state starts as NULL. */
const XpuBulletin *xpu_bulletin_next(GstBuffer *frame, gpointer *state);
/* From fractions of the upright picture that xpuevents saw to the visible pixels of a settled @frame, which
 * have this @size. It follows scales, crops and flips as far as the frame's geometry does. */
XpuAffine xpu_bulletin_to_frame(const XpuBulletin *bulletin, GstBuffer *frame, XpuSize size);
