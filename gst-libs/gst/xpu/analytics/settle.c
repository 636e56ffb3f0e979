#include "analytics/settle.h"

#include "analytics/marks.h"
#include "analytics/metadata.h"
#include "analytics/objects.h"
#include "analytics/relations.h"

#include <math.h>

/* A crop in place can only take a part of what was visible. Any other difference is the work of an element
 * that has copied the metadata blindly. */
static gboolean is_crop_of(GstBuffer *frame, const GstVideoRectangle *now, const GstVideoRectangle *then)
{
  if (!gst_buffer_get_video_crop_meta(frame))
    return !memcmp(now, then, sizeof *now);
  return now->x >= then->x && now->y >= then->y && now->x + now->w <= then->x + then->w &&
         now->y + now->h <= then->y + then->h;
}

static void mark_as_lost(GstBuffer *frame)
{
  XpuMark mark;
  for (gpointer state = NULL; xpu_marks_next(frame, &state, &mark);)
    if (mark.has_findings)
      xpu_marks_set_coverage(state, XPU_COVERAGE_LOST);
}

XpuGeometry xpu_results_settle(GstBuffer **frame, int width, int height)
{
  XpuGeometry fresh = xpu_geometry_fresh(*frame, width, height);
  const XpuGeometry *noted = xpu_geometry_get(*frame);
  if (!noted && !xpu_marks_next(*frame, &(gpointer){NULL}, &(XpuMark){0}))
    return fresh;
  if (!noted || !is_crop_of(*frame, &fresh.visible, &noted->visible) ||
      xpu_objects_count(*frame) < noted->n_objects) {
    fresh.is_broken = TRUE;
    *frame = xpu_metadata_make_writable(*frame);
    mark_as_lost(*frame);
    xpu_geometry_set(*frame, &fresh);
    return fresh;
  }
  XpuGeometry geometry = *noted;
  int dx = (int)round(noted->shift_x) + noted->visible.x - fresh.visible.x;
  int dy = (int)round(noted->shift_y) + noted->visible.y - fresh.visible.y;
  if (!dx && !dy && !memcmp(&fresh.visible, &noted->visible, sizeof fresh.visible))
    return geometry;
  geometry.visible = fresh.visible;
  geometry.shift_x = geometry.shift_y = 0;
  geometry.was_cropped = TRUE;
  *frame = xpu_metadata_make_writable(*frame);
  xpu_relations_move(*frame, dx, dy);
  xpu_geometry_set(*frame, &geometry);
  return geometry;
}
