/* Warns of the mistakes in a pipeline that would otherwise only show as no events. For the streaming thread.
 */
#pragma once

#include "events/zones.h"

#include <gst/gst.h>

/* Start with it zeroed. */
typedef struct {
  gboolean is_done;  /* A track has come, or there was a warning. */
  guint n_untracked; /* frames with objects */
} GstXpuEventsCheck;

/* Looks for labels that no detector upstream of @sink can give. */
void gst_xpu_events_check_labels(GstElement *element, GstPad *sink, const XpuZones *zones);
void gst_xpu_events_check_frame(GstXpuEventsCheck *check, GstElement *element, GstBuffer *frame,
                                guint n_objects, guint n_tracks);
void gst_xpu_events_check_end(GstXpuEventsCheck *check, GstElement *element);
