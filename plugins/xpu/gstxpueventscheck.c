#include "gstxpueventscheck.h"

#include "gstxpudetectors.h"
#include "gstxpuerror.h"

#include "analytics/marks.h"

/* A tracker may take a few frames to give an object an id. */
enum { PATIENCE_FRAMES = 300, LEAST_FRAMES = 3 };

void gst_xpu_events_check_labels(GstElement *element, GstPad *sink, const XpuZones *zones)
{
  for (guint i = 0; i < zones->regions->len; i++) {
    const XpuRegion *region = xpu_zones_at(zones, i);
    g_autofree char *examples = NULL;
    g_autofree char *label =
        region->labels->len ? gst_xpu_detectors_find_missing(sink, region->labels, &examples) : NULL;
    if (label)
      gst_xpu_post_warning(element,
                           "[%s %s] names \"%s\", which no detector upstream can give. Their labels are %s. "
                           "Check the spelling, and the detector's labels-file and keep-labels.",
                           XPU_REGION_KINDS[region->kind], region->name, label, examples);
  }
}

static gboolean has_lost_results(GstBuffer *frame)
{
  XpuMark mark;
  for (gpointer state = NULL; xpu_marks_next(frame, &state, &mark);)
    if (mark.detects && mark.coverage == XPU_COVERAGE_LOST)
      return TRUE;
  return FALSE;
}

void gst_xpu_events_check_frame(GstXpuEventsCheck *check, GstElement *element, GstBuffer *frame,
                                guint n_objects, guint n_tracks)
{
  check->is_done |= n_tracks > 0;
  if (check->is_done)
    return;
  check->n_untracked += n_objects > 0;
  if (check->n_untracked == PATIENCE_FRAMES) {
    gst_xpu_events_check_end(check, element);
  } else if (!n_objects && has_lost_results(frame)) {
    gst_xpu_post_warning(element,
                         "there can be no events, since an element between xpuinfer and xpuevents drops the "
                         "objects, as videoflip, videobox and videocrop may. Put it before xpuinfer.");
    check->is_done = TRUE;
  }
}

void gst_xpu_events_check_end(GstXpuEventsCheck *check, GstElement *element)
{
  if (check->is_done || check->n_untracked < LEAST_FRAMES)
    return;
  gst_xpu_post_warning(element,
                       "there have been no events, since %u frames had objects and none had a track. Put "
                       "xputrack before xpuevents, or lower its start-threshold.",
                       check->n_untracked);
  check->is_done = TRUE;
}
