/* A frame's objects, read once from any element's analytics metadata. */
#pragma once

#include "analytics/entries.h"
#include "analytics/marks.h"

#include <gst/analytics/analytics.h>
#include <gst/video/video.h>

typedef struct {
  GstAnalyticsODMtd entry;
  GQuark label;
  float confidence;
  GstVideoRectangle box;
  float angle;           /* by which the box is turned about its centre; finite */
  XpuDetectors detector; /* one bit */

  /* Only with XPU_READ_PARTS: */
  gboolean has_track, has_track_ended;
  guint64 track;
  const float *embedding; /* the first that it has, of length 1; or NULL */
  guint embedding_size;   /* how many numbers that is */
  guint first_part, n_parts;
} XpuObject;

typedef struct {
  GstAnalyticsRelationMeta *meta; /* NULL when the frame has none */
  XpuObject *items;               /* in the order of the metadata */
  guint count;

  /* Only with XPU_READ_PARTS: */
  GArray *parts;    /* of guint: the ids of the entries that belong to each object in turn */
  guint8 *is_owned; /* by id: it belongs to an object or a mask, and not to the whole frame */
} XpuObjects;

/* An object's parts are those that it has a RELATE_TO or CONTAIN relation to, as other elements use either.
 * Finding them takes a pass over GStreamer's square table of relations. */
typedef enum { XPU_READ_BOXES, XPU_READ_PARTS } XpuReading;

/* The result is valid until the frame's metadata changes. */
XpuObjects xpu_objects_read(GstBuffer *frame, XpuReading reading);
void xpu_objects_clear(XpuObjects *objects);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(XpuObjects, xpu_objects_clear)
guint xpu_objects_count(GstBuffer *frame);

/* The upright box round a @box that is turned by @angle, to the nearest pixel. */
GstVideoRectangle xpu_oriented_bounds(const GstVideoRectangle *box, float angle);
/* The object's box, cut to a frame of this size unless it is oriented. FALSE when none of it is inside. */
gboolean xpu_object_clip(const XpuObject *object, int width, int height, GstVideoRectangle *box);

/* What a frame's marks say of its results as a whole. Other elements' results carry no mark. */
typedef struct {
  gboolean is_inferred, is_truncated;
  const char *stream; /* of the first mark, or NULL */
} XpuFrameStatus;

XpuFrameStatus xpu_frame_status(GstBuffer *frame);

/* Gives the entries of a @type, or of GST_ANALYTICS_MTD_TYPE_ANY, that belong to @object, or to the whole
 * frame when that is NULL. *@index starts as 0. */
gboolean xpu_objects_next_part(const XpuObjects *objects, const XpuObject *object, GstAnalyticsMtdType type,
                               guint *index, GstAnalyticsMtd *part);

/* GStreamer has masks from 1.26; before that, nothing is one. */
gboolean xpu_entry_is_mask(const GstAnalyticsMtd *entry);
/* Finds the classification that names a mask's regions. */
gboolean xpu_mask_find_names(const GstAnalyticsMtd *mask, GstAnalyticsClsMtd *names);
/* Returns FALSE when the track has ended. */
gboolean xpu_track_read_id(const GstAnalyticsTrackingMtd *track, guint64 *id);
