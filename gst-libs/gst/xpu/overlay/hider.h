/* Decides what to hide in each frame of a stream. It fails closed: where it cannot know, it hides more.
 *
 * It remembers each box until its detector has missed the object for a while, and widens it as the object
 * could have moved meanwhile. A frame that no detector vouches for is hidden whole. For one thread. */
#pragma once

#include "analytics/geometry.h"
#include "analytics/marks.h"
#include "overlay/scene.h"

typedef struct {
  double margin;         /* added to each side of a box, as a part of its size */
  guint64 hold_time;     /* for which a missed object stays hidden */
  gboolean fails_closed; /* or else no frame is hidden whole */
} XpuHiding;

/* The frame looks like an earlier one, which a detector saw. Zero says nothing. */
typedef struct {
  guint64 serial;   /* of that inference */
  guint64 duration; /* since then */
  double change;    /* the most that differs, as an area in the unit square of the geometry's original */
} XpuHiderRest;

typedef struct {
  GstBuffer *buffer; /* which is settled */
  XpuGeometry geometry;
  guint64 time;
  gboolean lacks_mark; /* There is an xpuinfer upstream, of which the frame shows no trace. */
  XpuHiderRest rest;
} XpuHiderFrame;

typedef enum {
  XPU_HIDES_NOTHING,
  XPU_HIDES_BOXES,
  XPU_HIDES_ALL,
  XPU_HIDES_ALL_FOR_LOSS, /* of metadata, which a user can mend */
} XpuHidden;

typedef struct XpuHider XpuHider;

XpuHider *xpu_hider_new(void);
void xpu_hider_free(XpuHider *hider);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuHider, xpu_hider_free)
/* The next frame has nothing to do with the last. */
void xpu_hider_reset(XpuHider *hider);

/* Call it for every frame, also for one that is then dropped. */
XpuHidden xpu_hider_look(XpuHider *hider, const XpuHiding *settings, const XpuHiderFrame *frame);
/* Adds what that frame needs. */
void xpu_hider_add_figures(const XpuHider *hider, XpuScene *scene);
